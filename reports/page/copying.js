// Ways to take something out of the page.

const COPY_KEYS = /Mac|iPhone|iPad/.test(navigator.platform) ? "⌘C" : "Ctrl+C";

// Copies the text of the node that `shown` gives.
function copyButton(label, shown) {
  const copy = button("button.small", label, async () => {
    copy.textContent = (await copied(shown())) ? "Copied" : `Press ${COPY_KEYS}`;
  });
  return withAttributes(copy, { "aria-live": "polite" });
}

async function copied(node) {
  getSelection().selectAllChildren(node);
  try {
    await navigator.clipboard.writeText(node.textContent);
    return true;
  } catch {
    // A page on plain http has no `navigator.clipboard`. If this fails too, the text is left selected.
    return document.execCommand("copy");
  }
}

function copyable(text) {
  const shown = element("code", text);
  return element("div.command", shown, copyButton("Copy", () => shown));
}

function downloadLink(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  return withAttributes(element("a.small.download", `Save ${name}`), { href, download: name });
}

function caseFilePanel({ name, text, data_files: dataFiles }) {
  const shown = withAttributes(element("pre", text), { tabindex: 0 });
  const bytesOf = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const downloads = [downloadLink(name, text), dataFiles.map(([file, data]) => downloadLink(file, bytesOf(data)))];
  const needs = dataFiles.length > 0 ? `with its ${counted(dataFiles.length, "data file")} beside it, ` : "";
  return element(
    "div.panel.case-file",
    element("h3", "Case file ", element("small", prose(`${needs}\`lanediff run\` takes it as it is`))),
    shown,
    element("p.actions", copyButton("Copy", () => shown), downloads),
  );
}
