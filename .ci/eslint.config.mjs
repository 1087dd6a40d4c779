import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/", "static/vendor/"] },
  js.configs.recommended,
  { files: ["static/*.js"], languageOptions: { globals: { ...globals.browser, htmx: "readonly" } } },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
