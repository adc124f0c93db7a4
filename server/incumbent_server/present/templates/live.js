// Fetches the page again whenever the store has changed, and swaps in its main part.
async function refresh() {
  const began = performance.now();
  const main = document.querySelector("main");
  const notice = document.querySelector("#connection");
  try {
    if (!document.hidden) {
      const response = await fetch(location.href, { headers: { "X-Known-State": main.dataset.state } });
      if (response.status === 401) return location.reload();
      const text = await response.text();
      const fresh = text && new DOMParser().parseFromString(text, "text/html").querySelector("main");
      if (fresh) {
        const places = [...main.querySelectorAll(".scroll")].map((box) => [box.scrollLeft, box.scrollTop]);
        main.replaceWith(fresh);
        fresh.querySelectorAll(".scroll").forEach((box, index) => box.scrollTo(...(places[index] ?? [0, 0])));
      }
      notice.textContent = "";
    }
  } catch {
    notice.textContent = "The server does not answer, so this page may be out of date.";
  }
  // A slow page waits longer, so that watching never takes much of the machine from the solvers.
  setTimeout(refresh, Math.max(1500, 8 * (performance.now() - began)));
}
setTimeout(refresh, 1500);
