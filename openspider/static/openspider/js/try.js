// Fills in the shape of the chosen tool's arguments.
const examples = JSON.parse(document.getElementById("examples").textContent);
const [tool, written] = ["id_tool", "id_arguments"].map((id) => document.getElementById(id));
tool.addEventListener("change", () => { written.value = examples[tool.value]; });
written.value ||= examples[tool.value];
