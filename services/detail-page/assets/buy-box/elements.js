// Text only ever enters the page as text.
/* exported element, write */

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Writing the same text again would make a screen reader repeat it. Empty text hides a control.
function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
  if (node.matches("button, a")) node.hidden = !text;
}
