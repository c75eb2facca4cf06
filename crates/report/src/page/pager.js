{
  const gallery = document.currentScript.parentElement;
  const [pager, rows] = [gallery.querySelector(".pager"), gallery.querySelectorAll(".slices")];
  const slider = pager.querySelector("input");
  const show = () => {
    rows.forEach((row, index) => (row.hidden = index !== slider.valueAsNumber));
    pager.querySelector("output").value = `${slider.valueAsNumber + 1} of ${rows.length}`;
  };
  slider.addEventListener("input", show);
  for (const button of pager.querySelectorAll("button")) {
    button.addEventListener("click", () => {
      slider.stepUp(Number(button.value));
      show();
    });
  }
  pager.hidden = false;
  show();
}
