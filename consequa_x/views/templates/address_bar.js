// Follows the page's own links and forms without a reload: the address changes, and the notebook is told.

const TYPING_MS = 350;
const KEYS = { j: ".to-next", k: ".to-previous" };

function sorted(query) {
  const values = new URLSearchParams(query);
  values.sort();
  return values.toString();
}

function render({ model }) {
  const ended = new AbortController();
  const on = (type, listener) => window.addEventListener(type, listener, { signal: ended.signal });
  let typing, chosen;

  function tell() {
    for (const box of document.querySelectorAll(".cx form input")) {
      if (box !== document.activeElement) box.value = new URLSearchParams(location.search).get(box.name) ?? "";
    }
    if (sorted(model.get("query")) === sorted(location.search)) return;
    model.set("query", location.search);
    model.save_changes();
  }

  function go(query) {
    if (sorted(query) !== sorted(location.search)) history.pushState(null, "", query);
    tell();
  }

  function send(box) {
    clearTimeout(typing);
    const values = new URLSearchParams(box.form.dataset.address);
    box.value.trim() ? values.set(box.name, box.value.trim()) : values.delete(box.name);
    go(`?${values}`);
  }

  on("popstate", () => {
    document.activeElement?.blur();
    tell();
  });
  on("click", (event) => {
    const link = event.target.closest?.('.cx a[href^="?"]');
    const file = (query) => new URLSearchParams(query).get("file");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || file(link.search) !== file(location.search)) return;
    event.preventDefault();
    clearTimeout(typing);
    go(link.getAttribute("href"));
  });
  on("submit", (event) => {
    if (!event.target.matches(".cx form")) return;
    event.preventDefault();
    send(event.target.querySelector("input"));
  });
  on("input", ({ target }) => {
    if (!target.matches?.(".cx form input")) return;
    clearTimeout(typing);
    if (target.hasAttribute("data-live") || !target.value) typing = setTimeout(() => send(target), TYPING_MS);
  });
  on("keydown", (event) => {
    const [target] = event.composedPath();
    if (target.isContentEditable || target.matches?.("input, textarea") || event.ctrlKey || event.metaKey) return;
    if (KEYS[event.key]) document.querySelector(`.cx ${KEYS[event.key]}`)?.click();
  });

  // Whenever another entry is chosen, bring it and the top of its card into sight.
  const watcher = new MutationObserver(() => {
    const entry = document.querySelector(".cx .worklist [aria-current]");
    if (!entry) return;
    const list = entry.parentElement;
    if (entry.dataset.seen !== entry.textContent) {
      entry.dataset.seen = entry.textContent;
      const below = entry.offsetTop + 3 * entry.offsetHeight - list.clientHeight;
      list.scrollTop = Math.min(Math.max(list.scrollTop, below), entry.offsetTop - 2 * entry.offsetHeight);
    }
    if (chosen && chosen !== entry.textContent && list.parentElement.getBoundingClientRect().top < 0) {
      list.parentElement.scrollIntoView();
    }
    chosen = entry.textContent;
  });
  watcher.observe(document.body, { childList: true, subtree: true, attributeFilter: ["aria-current"] });

  tell();
  return () => {
    ended.abort();
    watcher.disconnect();
  };
}

export default { render };
