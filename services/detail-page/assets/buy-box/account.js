// The line that says who is buying, with the buttons to sign in and out.
/* global buyer, write */
/* exported Account */

class Account {
  constructor(box) {
    this.box = box;
    this.buttons = [box.find("sign-in"), box.find("sign-out")];
    this.buttons[0].onclick = async () => {
      if (buyer.offered) buyer.use(buyer.offeredToken);
      else await buyer.signIn(box.sale.page.login_url);
      this.redraw();
    };
    this.buttons[1].onclick = () => {
      if (buyer.offered) buyer.offeredToken = null;
      else buyer.use(null);
      this.redraw();
    };
  }

  // The button that was pressed may be gone, and the focus must not go with it.
  redraw() {
    this.box.draw();
    this.box.find("buyer").focus();
  }

  draw() {
    const { sale, words } = this.box;
    const { current, offered } = buyer;
    const signIn = sale.canSignIn && "sign_in";
    const [sentence, ...labels] = offered ? ["link_signs_in", "accept_link", "refuse_link"]
      : current && current.endsAt < sale.opensAt ? ["sign_in_ends_early", signIn, "sign_out"]
      : current ? ["signed_in", false, "sign_out"]
      : [buyer.hasExpired ? "sign_in_ended" : sale.canSignIn ? "signed_out" : "sign_in_at_shop", signIn, false];
    write(this.box.find("buyer"), words.say(sentence, { name: (offered ?? current)?.name }));
    this.buttons.forEach((button, at) => write(button, labels[at] ? words.say(labels[at]) : ""));
    this.box.find("account").classList.toggle("question", offered !== null);
  }
}
