// Shows one row of the enclosing gallery at a time, chosen with a slider.
{
  const gallery = document.currentScript.parentElement;
  const pager = gallery.querySelector(".pager");
  const rows = gallery.querySelectorAll(".slices");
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
