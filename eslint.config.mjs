const names = (list) => Object.fromEntries(list.split(" ").map((name) => [name, "readonly"]));
const errors = (list) => Object.fromEntries(list.split(" ").map((rule) => [rule, "error"]));

const browser =
  "AbortSignal Option URL URLSearchParams addEventListener crypto devicePixelRatio document fetch " +
  "getComputedStyle history location performance sessionStorage setInterval setTimeout";
const rules =
  "eqeqeq no-const-assign no-dupe-keys no-empty no-eval no-fallthrough no-implied-eval no-redeclare " +
  "no-self-compare no-undef no-unreachable no-unsafe-optional-chaining no-unused-vars no-var use-isnan valid-typeof";

export default [
  { rules: errors(rules) },
  { files: ["services/**"], languageOptions: { sourceType: "script", globals: names(browser) } },
  { files: ["loadtest/**"], languageOptions: { globals: names("__ENV console") } },
];
