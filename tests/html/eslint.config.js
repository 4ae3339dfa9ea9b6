import js from "@eslint/js";

// The page's scripts share one scope, and TypeScript checks that their names exist.
export default [
  js.configs.recommended,
  { rules: { "no-undef": "off", "eqeqeq": "error", "prefer-const": "error", "no-eval": "error" } },
  {
    files: ["tools/output/html/page/*.js"],
    languageOptions: { sourceType: "script" },
    rules: {
      "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property }))],
    },
  },
];
