// The access key, which lasts as long as the browser's tab.

const ITEM = "clinlogit-key";

export const currentKey = () => sessionStorage.getItem(ITEM);
export const keepKey = (key) => sessionStorage.setItem(ITEM, key);
export const forgetKey = () => sessionStorage.removeItem(ITEM);
