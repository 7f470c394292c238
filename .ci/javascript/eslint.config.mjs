import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { ignores: ["cli/**"], languageOptions: { globals: globals.nodeBuiltin } },
  { files: ["cli/**"], languageOptions: { globals: globals.browser } },
];
