// The saved analyses in the browser's storage. The kernel defines their content, in app/saved_analyses.py.

const ANALYSIS_PREFIX = "clamix-dashboard:analysis:";
// In sessionStorage, so that each tab resumes its own analysis after a reload.
const TAB_KEY = "clamix-dashboard:current";

/** Read every saved analysis and the key of this tab's one. A browser that blocks storage has none. */
function readSavedAnalyses() {
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(ANALYSIS_PREFIX));
    return { saved: keys.map((key) => localStorage.getItem(key)), tab_key: sessionStorage.getItem(TAB_KEY) };
  } catch {
    return { saved: [], tab_key: null };
  }
}

/**
 * Store the displayed analysis, and return whether that succeeded.
 * @param {{key: string, text: string, removed_keys: string[]}} update
 */
function writeSavedAnalysis({ key, text, removed_keys }) {
  try {
    for (const removedKey of removed_keys) localStorage.removeItem(ANALYSIS_PREFIX + removedKey);
    localStorage.setItem(ANALYSIS_PREFIX + key, text);
    sessionStorage.setItem(TAB_KEY, key);
    return true;
  } catch {
    return false;
  }
}
