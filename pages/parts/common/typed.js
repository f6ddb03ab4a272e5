// A value typed into a list counts when the user moves on, as it does in every other field.
function takeTyped({ target, type, key }) {
  const field = document.activeElement, text = field?.value?.trim();
  if (!text || !field.closest(".stMultiSelect") || (type === "keydown" && key !== "Tab")) return;
  if (type === "pointerdown" && (target.closest("[role=listbox]") || field.closest(".stMultiSelect").contains(target))) return;
  const options = [...document.querySelectorAll("[role=option]")];
  options.find((option) => [text, `Add: ${text}`].includes(option.textContent.trim()))?.click();
}
for (const type of ["pointerdown", "keydown"]) addEventListener(type, takeTyped, true);
