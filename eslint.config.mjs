const names = (list) => Object.fromEntries(list.split(" ").map((name) => [name, "readonly"]));
const errors = (list) => Object.fromEntries(list.split(" ").map((rule) => [rule, "error"]));

const browser =
  "AbortController AbortSignal DOMParser FormData HTMLElement Option TextDecoder TextEncoder URL URLSearchParams addEventListener atob " +
  "crypto customElements devicePixelRatio document fetch getComputedStyle history location navigator performance scrollTo " +
  "sessionStorage setTimeout window";
const rules =
  "eqeqeq no-const-assign no-dupe-keys no-empty no-eval no-fallthrough no-implied-eval no-redeclare " +
  "no-self-compare no-undef no-unreachable no-unsafe-optional-chaining no-unused-vars no-var use-isnan valid-typeof";

export default [
  { rules: errors(rules) },
  { files: ["services/**"], languageOptions: { sourceType: "script", globals: names(browser) } },
  // Buyers come with older phones, whose browsers can't read newer syntax.
  { files: ["services/detail-page/**"], languageOptions: { ecmaVersion: 2020 } },
  { files: ["loadtest/**"], languageOptions: { globals: names("__ENV console") } },
];
