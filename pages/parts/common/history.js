// One step of history for each thing that the user does. Streamlit adds one for every write to the
// address, also those with which a page only completes it, and Back would then seem to do nothing.
const push = history.pushState;
let hasActed = navigator.userActivation.isActive; // a press may come before this script does
for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => (hasActed = true), true);
addEventListener("popstate", () => (hasActed = false));
history.pushState = (...entry) => {
  (hasActed ? push : history.replaceState).apply(history, entry);
  hasActed = false;
};
