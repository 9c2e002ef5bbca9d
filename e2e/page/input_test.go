package page_test

import (
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// This file operates the page as a reader does.

const (
	token      = "opensesame"
	phoneWidth = 360
)

// activator works a link or a button.
type activator func(selector string)

func (b *tab) awaitVisible(selector string) {
	b.t.Helper()
	b.awaitTrue(`document.querySelector(%q)?.checkVisibility()`, selector)
}

// click uses the mouse. If a refresh moves the element away from under it, the page does not get that click, and another follows.
func (b *tab) click(selector string) {
	b.t.Helper()
	for range 5 {
		b.awaitVisible(selector)
		centre := eval[[2]float64](b, `(() => {
			const element = document.querySelector(%[1]q);
			element.scrollIntoView({block: "center"});
			window.wasHit = false;
			addEventListener("click", event => {
				window.wasHit = Boolean(event.target.closest(%[1]q));
				if (window.wasHit) return;
				event.preventDefault();
				event.stopImmediatePropagation();
			}, {once: true, capture: true});
			const box = element.getBoundingClientRect();
			return [box.x + box.width / 2, box.y + box.height / 2];
		})()`, selector)
		b.do(chromedp.MouseClickXY(centre[0], centre[1]))
		if eval[bool](b, `window.wasHit`) {
			return
		}
	}
	b.t.Fatalf("%s cannot be clicked", selector)
}

// tabTo presses Tab until the element has the focus.
func (b *tab) tabTo(selector string) {
	b.t.Helper()
	b.awaitVisible(selector)
	for range 200 {
		if eval[bool](b, `document.activeElement.matches(%q)`, selector) {
			b.want("the focus to show", `getComputedStyle(document.activeElement).outlineStyle !== "none"`)
			return
		}
		b.do(chromedp.KeyEvent(kb.Tab))
	}
	b.t.Fatalf("Tab does not reach %s", selector)
}

// press uses only the keyboard.
func (b *tab) press(selector string) {
	b.t.Helper()
	b.tabTo(selector)
	b.do(chromedp.KeyEvent(kb.Enter))
}

func (b *tab) typeInto(selector, text string) {
	b.t.Helper()
	b.tabTo(selector)
	b.do(chromedp.KeyEvent(text))
}

// confirm answers the open dialog, with the token if it asks for that.
func (b *tab) confirm(activate activator) {
	b.t.Helper()
	b.awaitVisible("#ask")
	if b.count("#token-field:not([hidden])") > 0 {
		b.typeInto("#token", token)
	}
	activate("#confirm")
	b.await("#ask:not([open])")
}

func (b *tab) act(activate activator, button string) {
	b.t.Helper()
	activate(button)
	b.confirm(activate)
}

// goTo follows a link to the page that is open.
func (b *tab) goTo(fragment string) {
	b.t.Helper()
	eval[string](b, `location.hash = %q`, fragment)
}

func (b *tab) goBack() {
	b.t.Helper()
	eval[bool](b, `history.back(), true`)
}

// awaitRefresh returns after a further answer has been drawn.
func (b *tab) awaitRefresh() {
	b.t.Helper()
	b.awaitTrue(`document.getElementById("served").textContent.replaceAll("\u00a0", " ") !== %q`, b.texts("#served")[0])
}

func (b *tab) usePhone() {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(phoneWidth, 740, chromedp.EmulateTouch))
}

// wantFitForPhone requires that nothing sticks out, and that fingers can hit each control.
func (b *tab) wantFitForPhone() {
	b.t.Helper()
	b.wantNoSidewaysScroll(phoneWidth)
	small := eval[[]string](b, `[...document.querySelectorAll("a, button, input")]
		.filter(e => e.checkVisibility() && Math.min(e.offsetWidth, e.offsetHeight) < 44).map(e => e.outerHTML)`)
	if len(small) > 0 {
		b.t.Errorf("these are under 44 px: %q", small)
	}
}
