// The figures follow the threshold as it moves. The slider is never replaced, so it keeps its focus.
"use strict";

{
  const form = document.querySelector("form.threshold");
  const slider = form.elements.threshold;
  let busy = false;

  async function show(address) {
    const answer = await fetch(address, { headers: { Accept: "text/html" } });
    if (!answer.ok) throw new Error(answer.statusText);
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    for (const part of document.querySelectorAll("[data-follows]")) {
      const successor = fresh.getElementById(part.id);
      if (!successor) throw new Error(`no ${part.id}`);
      part.replaceWith(successor);
    }
  }

  // One request at a time: positions that the slider passed meanwhile are skipped.
  async function follow() {
    form.querySelector("output").textContent = slider.value;
    if (busy) return;
    busy = true;
    let failed = false;
    try {
      let asked, address;
      while (asked !== slider.value) {
        asked = slider.value;
        address = `${location.pathname}?${new URLSearchParams(new FormData(form))}`;
        await show(address);
      }
      history.replaceState(null, "", address);
    } catch {
      failed = true;
    }
    busy = false;
    form.querySelector("[role=alert]").hidden = !failed;
    form.querySelector("button").hidden = !failed;
  }

  form.querySelector("button").hidden = true;
  slider.addEventListener("input", follow);
}
