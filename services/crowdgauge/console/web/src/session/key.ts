// API key storage: sessionStorage, or localStorage if the user chooses to stay signed in.

const STORAGE_KEY = `crowdgauge.key:${location.pathname}`;
/**
 * localStorage holds the time of the latest sign-out, and a tab's sessionStorage the value at its
 * sign-in. They differ after a sign-out in any tab, even if this one was unloaded at the time.
 */
export const SIGN_OUT_STORAGE_KEY = `crowdgauge.signOutTime:${location.pathname}`;

const getSignOutTime = (storage: Storage) => storage.getItem(SIGN_OUT_STORAGE_KEY) ?? "";

export function loadStoredKey() {
  if (getSignOutTime(sessionStorage) !== getSignOutTime(localStorage)) {
    sessionStorage.removeItem(STORAGE_KEY);
  }
  return sessionStorage.getItem(STORAGE_KEY) ?? localStorage.getItem(STORAGE_KEY);
}

/** Stores `key` in place of any other, so that an earlier sign-in cannot return after a reload. */
export function storeKey(key: string, isPersistent: boolean) {
  for (const storage of [sessionStorage, localStorage]) {
    if (storage.getItem(STORAGE_KEY) !== key) storage.removeItem(STORAGE_KEY);
  }
  sessionStorage.setItem(SIGN_OUT_STORAGE_KEY, getSignOutTime(localStorage));
  (isPersistent ? localStorage : sessionStorage).setItem(STORAGE_KEY, key);
}

export function removeStoredKey(key: string) {
  for (const storage of [sessionStorage, localStorage]) {
    if (storage.getItem(STORAGE_KEY) === key) storage.removeItem(STORAGE_KEY);
  }
}

/** Removes every stored key. Other tabs receive a `storage` event for `SIGN_OUT_STORAGE_KEY`. */
export function signOutAllTabs() {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(STORAGE_KEY);
  localStorage.setItem(SIGN_OUT_STORAGE_KEY, String(Date.now()));
}

/** Stores the key of a sign-in link (`#key=...`) and removes it from the address bar. */
export function takeKeyFromLink() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key) {
    storeKey(key, false);
    location.replace("#/");
  }
  return key;
}
