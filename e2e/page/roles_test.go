package page_test

import (
	"errors"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/scheduler"
)

func TestThePageShowsEachRole(t *testing.T) {
	b := newTab(t)
	b.roles = &[]string{"reports", "mail"}
	b.open("a",
		app.JobFunc("invoices", "* * * * * *", returning(nil)),
		app.JobFunc("export", "* * * * * *", returning(errors.New("the disk is full")), func(j *scheduler.Job) { j.Role = "reports" }))
	b.await("#roles", "leader · a", "reports · a · 1 in trouble", "mail · a")
	b.await("#jobs", "invoices")

	b.click(`#roles [data-role="reports"]`)
	b.await("#role", "reports")
	b.await("#jobs", "export", "the disk is full")
	b.await("#results", "export")
	if jobs, terms := b.count("#jobs tbody tr"), b.count("#terms tbody tr"); jobs != 1 || terms != 1 {
		t.Errorf("the role has %d jobs and %d terms on the page, want one of each", jobs, terms)
	}

	b.click("#jobs [data-job=export]")
	b.act(b.click, "#buttons [data-action=pause]")
	b.await("#facts", "paused")
	b.click("#back")
	b.await("#overview:not([hidden]) #jobs", "export", "paused")

	// A link need not name the job's role.
	b.goTo("#job=invoices")
	b.await("#role", "leader")
	b.goTo("#job=export")
	b.await("#role", "reports")
	b.click("#back")
	b.await("#overview:not([hidden]) #jobs", "export")
	b.usePhone()
	b.wantFitForPhone()
	b.shoot("roles-phone", chromedp.FullScreenshot(100))
	b.wantQuietConsole()
}
