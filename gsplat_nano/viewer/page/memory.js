// Keeps the view across a reload, and hands it to another tab when the server's address changes.

const MEMORY_KEY = "gsplat-nano view 2"; // a change to what is stored needs a new number

// A browser may be set to refuse storage. The page then works without it.
function ifAllowed(use) {
  try {
    return use();
  } catch {
    return null;
  }
}

const remember = (state) => ifAllowed(() => sessionStorage.setItem(MEMORY_KEY, JSON.stringify(state)));
const handOver = (state) => ifAllowed(() => localStorage.setItem(MEMORY_KEY, JSON.stringify(state)));
const sceneNames = (hello) => JSON.stringify(hello.scenes.map(({ name }) => name));

// What was handed over may be days old, so it is taken only once, and only for the same scenes.
const recall = (hello) => ifAllowed(() => {
  const [own, handed] = [sessionStorage, localStorage].map((storage) => JSON.parse(storage.getItem(MEMORY_KEY)));
  localStorage.removeItem(MEMORY_KEY);
  return own ?? (handed?.scenes === sceneNames(hello) ? handed : null);
});
