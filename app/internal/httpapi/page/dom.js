// Builds elements, and brings the document up to date with them.
//
// Whatever comes from the API enters the document as a text node or an
// attribute's value, never as markup.

export const byId = id => document.getElementById(id);

// toNodes flattens nested lists, and leaves out what is falsy, so that a child can be `condition && element`.
function toNodes(children) {
  return children.flat(Infinity).filter(Boolean).map(child => child instanceof Node ? child : new Text(child));
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...toNodes(children));
  return element;
}

export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// isHeld reports whether the reader's focus or selected text is in a node.
export function isHeld(node) {
  const selection = getSelection();
  return node.contains(document.activeElement) || (!selection.isCollapsed && node.contains(selection.anchorNode));
}

// show makes children the content of parent. It changes only what differs, so that focus,
// selected text and scroll positions outlast a refresh.
//
// An element with data-key stands for one thing, such as a job, and is never reused for another.
// One with data-lasting stays while it is held, even if it is no longer among the children.
export function show(parent, ...children) {
  const present = new Map();
  for (const node of parent.childNodes) {
    if (!present.has(identity(node))) present.set(identity(node), []);
    present.get(identity(node)).push(node);
  }
  const wanted = toNodes(children).map(node => {
    const old = present.get(identity(node))?.shift();
    if (old) update(old, node);
    return old ?? node;
  });
  for (const unwanted of [...present.values()].flat()) {
    if (unwanted.dataset?.lasting && isHeld(unwanted)) {
      wanted.push(unwanted);
    } else {
      remove(unwanted);
    }
  }
  arrange(parent, wanted);
}

function identity(node) {
  return `${node.nodeName} ${node.dataset?.key ?? ""}`;
}

function update(old, node) {
  if (old.isEqualNode(node)) return;
  if (old instanceof Text) {
    old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  show(old, [...node.childNodes]);
}

// remove hands the focus to the enclosing section, so that the keyboard goes on from the same place.
function remove(node) {
  if (node.contains(document.activeElement)) {
    node.parentElement.closest("[tabindex]")?.focus({ preventScroll: true });
  }
  node.remove();
}

// arrange puts nodes into parent in their order. A node that is moved loses the focus and its selected
// text. So the others are moved around the one that has the focus, and the text is selected again.
function arrange(parent, nodes) {
  if (nodes.every((node, i) => node === parent.childNodes[i])) return;
  const selection = getSelection();
  const { isCollapsed, anchorNode, anchorOffset, focusNode, focusOffset } = selection;
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || node.contains(document.activeElement)) {
      next = node.nextSibling;
    } else {
      parent.insertBefore(node, next);
    }
  }
  const wasDisturbed = !isCollapsed && (selection.anchorNode !== anchorNode || selection.focusNode !== focusNode);
  if (wasDisturbed) selection.setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
}
