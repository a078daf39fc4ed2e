// Who is buying. The token outlives the tab, so that a winner can always come back.
/* global browserStorage, clock, send, tabStorage */
/* exported buyer */

// Unchecked, and only for display: the service checks the signature.
function claimsOf(token) {
  try {
    const bytes = atob(token.split(".")[1].replace(/-/g, "+").replace(/_/g, "/"));
    const { sub, exp, groups, email, name } = JSON.parse(new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0))));
    return sub ? { id: sub, name: String(email ?? name ?? sub), endsAt: exp * 1000, groups: Array.isArray(groups) ? groups : [] } : null;
  } catch {
    return null;
  }
}

const buyer = {
  // A token from a link, which counts only once the visitor has agreed to it.
  offeredToken: null,

  get offered() {
    return claimsOf(this.offeredToken);
  },

  // Null unless they are signed in.
  get current() {
    const claims = claimsOf(browserStorage.get("token"));
    return browserStorage.get("token-refused") || (clock.isKnown && claims?.endsAt <= clock.now()) ? null : claims;
  },

  get hasExpired() {
    return browserStorage.get("token") !== null && !this.current;
  },

  use(token) {
    this.offeredToken = null;
    browserStorage.set("token", token);
    browserStorage.set("token-refused", null);
  },

  // A shop hands over its token in the fragment, which no server or cache sees. Anyone can send a
  // link with their own, so it is taken unasked only at the end of a sign-in that this tab began.
  takeTokenFromAddress() {
    const token = new URLSearchParams(location.hash.slice(1)).get("token");
    const wasSigningIn = tabStorage.get("signing-in");
    tabStorage.set("signing-in", null);
    if (!token) return;
    history.replaceState(history.state, "", location.pathname + location.search);
    if (wasSigningIn || token === browserStorage.get("token")) this.use(token);
    else this.offeredToken = token;
  },

  leaveFor(address, parameters) {
    const url = new URL(address);
    for (const [name, value] of Object.entries({ ...parameters, return_to: location.href.split("#")[0] })) url.searchParams.set(name, value);
    location.assign(url);
  },

  // Without a shop's login, a demo makes a guest.
  async signIn(loginUrl) {
    if (loginUrl) {
      tabStorage.set("signing-in", true);
      return this.leaveFor(loginUrl);
    }
    const { token } = await send("/api/demo/guests");
    if (token) this.use(token);
  },

  async send(path, body, key) {
    const token = browserStorage.get("token");
    const headers = { authorization: `Bearer ${token}`, ...(body && { "content-type": "application/json", "idempotency-key": key }) };
    const answer = await send(path, headers, body);
    if (answer.code === "unauthorized" && token === browserStorage.get("token")) browserStorage.set("token-refused", true);
    return answer;
  },
};
