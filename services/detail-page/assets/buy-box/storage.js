// The browser's storage. Where site data is blocked, values last as long as the page.
/* exported browserStorage, tabStorage */

function openStorage(kind) {
  const unsaved = new Map();
  return {
    get(key) {
      try {
        return unsaved.has(key) ? unsaved.get(key) : JSON.parse(window[kind].getItem(`seckill:${key}`));
      } catch {
        return null;
      }
    },

    set(key, value) {
      try {
        if (value === null) window[kind].removeItem(`seckill:${key}`);
        else window[kind].setItem(`seckill:${key}`, JSON.stringify(value));
        unsaved.delete(key);
      } catch {
        unsaved.set(key, value);
      }
    },
  };
}

const browserStorage = openStorage("localStorage");
const tabStorage = openStorage("sessionStorage");
