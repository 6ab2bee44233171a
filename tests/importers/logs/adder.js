// A promptfoo provider that is right, wrong or down by turns.
let calls = 0;
module.exports = class {
  id = () => "adder";
  async callApi(prompt, { vars }) {
    if (++calls % 7 === 0) return { error: "The service is down." };
    const right = calls % 5 > (prompt.startsWith("Carefully") ? 0 : 2);
    return { output: right ? String(vars.a + vars.b) : "no idea", cost: 0.25, tokenUsage: { total: 100 } };
  }
};
