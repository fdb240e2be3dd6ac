// Keeps what the page shows in the fragment of its address, as in `#space=alice&at=1.0.345&node=…`.

export const readAddress = () => new URLSearchParams(location.hash.slice(1));

/** Sets some of the fragment's values, and removes those that are null. It adds nothing to the tab's history. */
export function updateAddress(values) {
  const params = readAddress();
  for (const [name, value] of Object.entries(values)) {
    if (value) params.set(name, value);
    else params.delete(name);
  }
  if (String(params) !== String(readAddress()))
    history.replaceState(null, "", location.pathname + (params.size ? `#${params}` : ""));
}
