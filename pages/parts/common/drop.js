// A file that is dropped anywhere on the Pose page goes to its drop zone. The browser would open it.
function zoneFor({ dataTransfer, target }) {
  if (!dataTransfer?.types.includes("Files") || document.querySelector("[role=dialog] input[type=file]")) return null;
  if (target.closest?.("[data-testid=stFileUploaderDropzone]")) return null;
  return document.querySelector(":is(.st-key-first-photos, .st-key-more-photos, .st-key-unseen-drop) input[type=file]");
}
addEventListener("dragover", (event) => zoneFor(event) && event.preventDefault());
addEventListener("drop", (event) => {
  const zone = zoneFor(event);
  if (!zone) return;
  event.preventDefault();
  zone.files = event.dataTransfer.files;
  zone.dispatchEvent(new Event("change", { bubbles: true }));
});

// A dataset's drop zone would get a folder's files by their bare names, and a Zarr's are all alike.
async function filesIn(entry) {
  if (entry.isFile) return [new File([await new Promise((ok, no) => entry.file(ok, no))], entry.fullPath.slice(1))];
  const reader = entry.createReader();
  const entries = [];
  for (let some; (some = await new Promise((ok, no) => reader.readEntries(ok, no))).length; ) entries.push(...some);
  return (await Promise.all(entries.map(filesIn))).flat();
}
addEventListener(
  "drop",
  async (event) => {
    const zone = event.target.closest?.("[class*=st-key-drop-]")?.querySelector("input[type=file]");
    const entries = [...(event.dataTransfer?.items ?? [])].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    if (!zone || !entries.some((entry) => entry.isDirectory)) return;
    event.preventDefault();
    event.stopPropagation();
    event.target.dispatchEvent(new DragEvent("dragleave", { bubbles: true })); // which ends its highlight
    const named = new DataTransfer();
    for (const file of (await Promise.all(entries.map(filesIn))).flat()) named.items.add(file);
    zone.files = named.files;
    zone.dispatchEvent(new Event("change", { bubbles: true }));
  },
  true,
);
