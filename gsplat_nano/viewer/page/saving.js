// Downloads the files that the server makes, and shows which are still to come.

const SAVES = { png: { button: "save-png", file: "view.png" }, pose: { button: "save-camera", file: "cameras.json" } };
const unsaved = { png: 0, pose: 0 }; // files that were asked for, and have not come

function download(name, blob) {
  const link = element("a", { download: name, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function countUnsaved(kind, change) {
  unsaved[kind] += change;
  showBusy($(SAVES[kind].button), unsaved[kind] > 0);
  notice("work", unsaved.png > 1 ? `Drawing ${unsaved.png} PNGs…` : unsaved.png ? "Drawing a PNG…" : "");
}

function receiveFile({ kind, size }, file) {
  download(SAVES[kind].file, file);
  notice("news", `Saved ${SAVES[kind].file}${size ? `, ${size.join("×")}` : ""}.`, NOTICE_SECONDS);
  countUnsaved(kind, -1);
}

function allowSaving(isAllowed) {
  for (const { button } of Object.values(SAVES)) $(button).disabled = !isAllowed;
}
