import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  { ignores: [".perfetto"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "prefer-const": "error",
      // Names from the profiled program must never be parsed as markup.
      "no-restricted-properties": ["error", ...markup.map((property) => ({ property }))],
    },
  },
  { ignores: ["page/**"], languageOptions: { globals: globals.node } },
];
