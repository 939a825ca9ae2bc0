import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".tools/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["internal/guest/browser/**"], languageOptions: { sourceType: "script", globals: globals.browser } },
];
