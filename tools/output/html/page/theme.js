// The light and the dark theme. The reader's choice is remembered, and is no part of an address that they share.
/* exported startTheme */

/** @param {() => void} onChange */
function startTheme(onChange) {
  /** A page inside a notebook has no storage, and gets an error when it asks for it. @param {string} [theme] to remember */
  const remembered = (theme) => {
    try {
      if (theme) localStorage.setItem("memtally-theme", theme);
      return localStorage.getItem("memtally-theme");
    } catch {
      return null;
    }
  };
  /** @param {string} theme */
  const apply = (theme) => {
    document.documentElement.dataset.theme = theme;
    byId("theme").textContent = theme === "dark" ? "Light theme" : "Dark theme";
  };
  apply(remembered() ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"));
  byId("theme").addEventListener("click", () => {
    const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    remembered(theme);
    apply(theme);
    onChange();
  });
}
