// Streamlit's own copy button goes with client.disableDataExport, which the tables need.
addEventListener("click", ({ target }) => {
  if (!target.matches?.("button.copy-code")) return;
  const code = target.closest(".stVerticalBlock").querySelector("code").textContent;
  const hand = (event) => {
    event.clipboardData.setData("text/plain", code);
    event.preventDefault();
  };
  // navigator.clipboard is missing where the dashboard is served to others over HTTP.
  document.addEventListener("copy", hand, { once: true });
  document.execCommand("copy");
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});
