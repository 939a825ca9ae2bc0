/* exported perform */

/** @typedef {{x: number, y: number}} Point */

/**
 * What a function returns, unless it finds a node. An obstacle may pass, and what
 * is invalid will not. Each is the rest of a sentence about the node.
 * @typedef {{value?: unknown, obstacle?: string, invalid?: string}} Outcome
 */

/**
 * Runs one of the functions below, in a world of our own.
 * @this {Node} or the window, for those that need no node
 * @param {string} name
 * @param {unknown[]} args
 */
function perform(name, args) {
  const node = this;
  /** @type {(n: Node) => Node | undefined} */
  const hostOf = (n) => n instanceof ShadowRoot ? n.host : undefined;
  /** @type {(n: Node) => Document | ShadowRoot} */
  const rootOf = (n) => /** @type {Document | ShadowRoot} */ (n.getRootNode());
  const element = /** @type {HTMLElement} */ (node instanceof Text ? node.parentElement ?? hostOf(rootOf(node))
    : node instanceof Document ? node.documentElement : node);

  // Parents and children as they are drawn, through shadow roots and slots.
  /** @type {(n: Node & Partial<Slottable>) => Node | undefined} */
  const parentOf = (n) => n.assignedSlot ?? n.parentNode ?? hostOf(n);
  /** @type {(e: Element) => Node[]} */
  const childrenOf = (e) => {
    const assigned = e instanceof HTMLSlotElement ? e.assignedNodes() : [];
    return assigned.length ? assigned : [...(e.shadowRoot ?? e).childNodes];
  };
  /** @type {(outer: Node, n: Node | undefined) => boolean} */
  const encloses = (outer, n) => !!n && (n === outer || encloses(outer, parentOf(n)));

  /** @param {Element} e */
  const shown = (e) => innerWidth > 0 && e.checkVisibility({ visibilityProperty: true });
  /** @param {Element} e */
  const disabled = (e) => e.matches(":disabled, [aria-disabled=true]");
  /** @param {Element} e */
  const describe = (e) => `<${e.localName}${e.id ? ` id="${e.id.slice(0, 60)}"` : ""}>`;
  /** @param {string} text */
  const squeeze = (text) => text.replace(/\s+/g, " ").trim();
  /** @type {(e: Element, ...types: string[]) => void} */
  const announce = (e, ...types) => types.forEach((type) => e.dispatchEvent(new Event(type, { bubbles: true, composed: type === "input" })));

  // control is the field that the element is, is in or labels. It is typed as the
  // commonest kind, and callers check which it is.
  const control = () => /** @type {HTMLInputElement} */ (element.closest("input, textarea, select") ?? element.closest("label")?.control ?? element);

  /** @param {ParentNode} root @param {string} selector @returns {Generator<Element>} */
  function* matches(root, selector) {
    yield* root.querySelectorAll(selector);
    for (const e of root.querySelectorAll("*")) if (e.shadowRoot) yield* matches(e.shadowRoot, selector);
  }

  // innerText knows what is shown and where lines break, but not shadow roots.
  /** @param {Node} n @returns {string} */
  function textOf(n) {
    if (n instanceof Text) return n.data.replace(/\s+/g, " ");
    if (!(n instanceof Element)) return "";
    const { display } = getComputedStyle(n);
    if (display === "none" && n !== element) return "";
    if (n.localName === "br") return "\n";
    /** @param {Element} e */
    const composed = (e) => e.shadowRoot || e instanceof HTMLSlotElement;
    const plain = !composed(n) && ![...n.querySelectorAll("*")].some(composed);
    const text = !plain ? childrenOf(n).map(textOf).join("").replace(/ *\n\s*/g, "\n")
      : n instanceof HTMLElement ? n.innerText : n.textContent;
    return display.startsWith("inline") || display === "contents" ? text : `\n${text}\n`;
  }
  const wholeText = () => innerWidth > 0 && document.documentElement ? textOf(document.body ?? document.documentElement) : "";

  // cover returns what would take a click at a point in place of the element.
  /** @param {Point} point */
  function cover({ x, y }) {
    let hit = rootOf(element).elementFromPoint(x, y);
    for (let inner; (inner = hit?.shadowRoot?.elementFromPoint(x, y)) && inner !== hit;) hit = inner;
    if (!hit) return "is outside the viewport";
    const slotted = hit === hostOf(rootOf(element)) && element.querySelector("slot");
    return encloses(element, hit) || slotted || hit.closest("label")?.control === element ? "" : `is covered by ${describe(hit)}`;
  }

  function boxes() {
    const range = new Range();
    range.selectNodeContents(node);
    const own = node instanceof Text ? [] : [...element.getClientRects()];
    return [...own, ...range.getClientRects()].filter((box) => box.width > 0 && box.height > 0).slice(0, 20);
  }

  /** @returns {Outcome} */
  function reachablePoint() {
    let obstacle = "is outside the viewport";
    for (const box of boxes()) {
      const [left, right] = [Math.max(box.left, 0), Math.min(box.right, innerWidth)];
      const [top, bottom] = [Math.max(box.top, 0), Math.min(box.bottom, innerHeight)];
      if (left >= right || top >= bottom) continue;
      const point = { x: (left + right) / 2, y: (top + bottom) / 2 };
      if (!(obstacle = cover(point))) return { value: point };
    }
    return { obstacle };
  }

  /** @param {HTMLSelectElement} select @param {string} text @returns {Outcome} */
  function choose(select, text) {
    const options = [...select.options];
    /** @param {string} wanted */
    const find = (wanted) => options.find((o) => o.value === wanted) ?? options.find((o) => squeeze(o.label) === squeeze(wanted));
    const chosen = (select.multiple ? text.split("\n").filter(Boolean) : [text]).map(find);
    if (chosen.some((o) => !o || disabled(o))) {
      const offered = options.filter((o) => !disabled(o)).slice(0, 20).map((o) => JSON.stringify(o.label.slice(0, 40)));
      return { obstacle: `has no such option, but ${offered.join(", ") || "none"}` };
    }
    select.focus();
    for (const o of options) if (select.multiple || o === chosen[0]) o.selected = chosen.includes(o);
    announce(select, "input", "change");
    return { value: "done" };
  }

  /** @param {HTMLInputElement} box @param {string} text @returns {Outcome} */
  function tick(box, text) {
    const wanted = { true: true, on: true, yes: true, 1: true, false: false, off: false, no: false, 0: false, "": false }[text.toLowerCase()];
    if (typeof wanted !== "boolean") return { invalid: "takes true or false" };
    if (wanted === (box.checked ?? box.ariaChecked === "true")) return { value: "done" };
    if (!wanted && box.matches("[type=radio], [role=radio]")) return { invalid: "is a radio button, which is cleared by choosing another" };
    return { value: "click" };
  }

  // assign is for the inputs that have a picker in place of text.
  /** @param {HTMLInputElement} input @param {string} text @returns {Outcome} */
  function assign(input, text) {
    const before = input.value;
    input.focus();
    input.value = text.trim();
    if (input.value.toLowerCase() !== text.trim().toLowerCase()) {
      input.value = before;
      return { invalid: `is an input of type ${input.type}, which does not take that value` };
    }
    announce(input, "input", "change");
    return { value: "done" };
  }

  /** @type {Record<string, (...args: any[]) => Outcome | Node | undefined>} */
  const functions = {
    connected: () => ({ value: node.isConnected }),

    checkSelector(selector) {
      try {
        new DocumentFragment().querySelector(selector);
        return {};
      } catch {
        return { invalid: `${JSON.stringify(selector.slice(0, 200))} is not a CSS selector` };
      }
    },

    query(selector, onlyShown) {
      for (const e of matches(document, selector)) if (!onlyShown || shown(e)) return e;
    },

    text(limit) {
      const text = !(node instanceof Node) ? wholeText()
        : element.matches("input:not([type=password]), textarea") ? control().value : textOf(node instanceof Text ? node : element);
      return { value: text.trim().slice(0, limit) };
    },

    hasText: (text) => ({ value: squeeze(wholeText()).includes(squeeze(text)) }),

    // clickable is the label of a control that is hidden behind one, or else the node.
    clickable: () => (!shown(element) || !boxes().length) && [...control().labels ?? []].find(shown) || node,

    // aim returns a point of the frame's viewport where a click reaches the node.
    // Other alignments get it out from under what sticks to an edge.
    aim(scroll) {
      if (element instanceof HTMLOptionElement && !boxes().length) return { invalid: "is an option: fill its select with it" };
      if (!node.isConnected || !boxes().length || getComputedStyle(element).visibility !== "visible") return { obstacle: "is not visible" };
      if (disabled(element) || element.closest("button:disabled")) return { obstacle: "is disabled" };
      /** @type {Outcome} */
      let found = scroll ? {} : reachablePoint();
      for (const block of /** @type {const} */ (["center", "end", "start"])) {
        if (found.value) break;
        element.scrollIntoView({ block, inline: "center", behavior: "instant" });
        found = reachablePoint();
      }
      return found;
    },

    // outward maps a point in this iframe to the viewport around it.
    outward({ x, y }) {
      const box = element.getBoundingClientRect(), style = getComputedStyle(element);
      const point = {
        x: box.left + (x + element.clientLeft + parseFloat(style.paddingLeft)) * box.width / element.offsetWidth,
        y: box.top + (y + element.clientTop + parseFloat(style.paddingTop)) * box.height / element.offsetHeight,
      };
      const obstacle = Number.isFinite(point.x + point.y) ? cover(point) : "is not visible";
      return { value: point, obstacle };
    },

    // A bare :hover matches only links in quirks mode.
    hovered: () => element.matches(":is(*):hover") ? {} : { obstacle: "does not get the pointer" },

    focus() {
      const e = control();
      e.focus();
      return rootOf(e).activeElement ? {} : { obstacle: "does not take the focus" };
    },

    hasFocus: () => ({ value: document.hasFocus() && !document.activeElement?.matches("iframe, frame") }),

    // fill does what script can do, and says what is left: "type", "click" or "done".
    fill(text) {
      const e = control();
      if (disabled(e)) return { obstacle: "is disabled" };
      if (e instanceof HTMLSelectElement) return choose(e, text);
      if (e.matches("input:is([type=checkbox], [type=radio]), [role=checkbox], [role=radio], [role=switch]")) return tick(e, text);
      const field = e.matches("textarea, input:not([type=file], [type=button], [type=submit], [type=reset], [type=image], [type=hidden])");
      if (!field && !e.isContentEditable) return { invalid: `cannot be filled: it is ${describe(e)}` };
      if (!shown(e)) return { obstacle: "is not visible" };
      if (e.readOnly) return { obstacle: "is read-only" };
      if (["color", "date", "datetime-local", "month", "range", "time", "week"].includes(e.type)) return assign(e, text);
      if (e.type === "number" && Number.isNaN(Number(text))) return { invalid: "takes a number" };
      /** @type {HTMLElement} */
      let host = e;
      while (!field && host.parentElement?.isContentEditable) host = host.parentElement;
      host.focus();
      if (rootOf(host).activeElement !== host) return { obstacle: "does not take the focus" };
      if (field) e.select(); else getSelection()?.selectAllChildren(e);
      return { value: "type" };
    },

    // filled tells of the change now. Chromium does so only when the focus leaves.
    filled() {
      if (!control().isContentEditable) announce(control(), "change");
      return {};
    },

    fileInput: () => control().matches("input[type=file]") ? control() : undefined,

    takesFiles(count) {
      if (disabled(element)) return { obstacle: "is disabled" };
      return count > 1 && !control().multiple ? { invalid: "takes only one file" } : {};
    },

    arrived: (address) => origin === new URL(address).origin ? {} : { obstacle: `the storage of ${address} is out of reach` },

    readStorage: () => ({
      value: Array.from({ length: localStorage.length }, (_, i) => localStorage.key(i) ?? "").sort()
        .map((name) => ({ name, value: localStorage.getItem(name) })),
    }),

    writeStorage(entries) {
      for (const { name, value } of entries ?? []) localStorage.setItem(name, value);
      return {};
    },
  };
  return functions[name](...args);
}
