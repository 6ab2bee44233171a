prompts:
  - {label: plain, raw: "Add {{a}} and {{b}}"}
  - {label: careful, raw: "Carefully add {{a}} and {{b}}"}
providers: [{id: "file://adder.js", label: adder}]
tests:
  - {vars: {a: 1, b: 1}, assert: [{type: equals, value: "2"}]}
  - {vars: {a: 2, b: 3}, assert: [{type: equals, value: "5"}]}
  - {vars: {a: 4, b: 4}, assert: [{type: equals, value: "8"}]}
