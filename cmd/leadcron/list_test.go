package main

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// pagedService lists two jobs at a time, and fails after the job "lost".
type pagedService struct {
	service
	specs []scheduler.Spec
}

func newPagedService(names ...string) (s pagedService) {
	for _, name := range names {
		s.specs = append(s.specs, scheduler.Spec{Name: name, Task: "report", Schedule: schedule.MustParse("@daily"), Payload: "<b>", Except: []string{"x"}})
	}
	return s
}

func (s pagedService) List(_ context.Context, q scheduler.ListQuery) (specs []scheduler.Spec, next string, _ error) {
	if q.After == "lost" {
		return nil, "", errors.New("connection lost")
	}
	for _, spec := range s.specs {
		if len(specs) == 2 || q.Limit > 0 && len(specs) == q.Limit {
			return specs, specs[len(specs)-1].Name, nil
		}
		if spec.Name > q.After {
			specs = append(specs, spec)
		}
	}
	return specs, "", nil
}

func TestStreamedJSONIsThatOfOnePage(t *testing.T) {
	five := newPagedService("a", "b", "c", "d", "e")
	for _, tt := range []struct {
		service pagedService
		limit   int
		want    apitype.Page
	}{
		{pagedService{}, 0, apitype.PageOf(nil, "")},
		{five, 0, apitype.PageOf(five.specs, "")},
		{five, 3, apitype.PageOf(five.specs[:3], "c")},
	} {
		var want bytes.Buffer
		r, printed := newRemote(t, tt.service, "json")
		err := errors.Join(newJSONEncoder(&want, "").Encode(tt.want), streamList(r, scheduler.ListQuery{Limit: tt.limit}, &listJSON{}))
		if got := strings.TrimSuffix(printed.String(), "there are more; add --after c\n"); err != nil || got != want.String() {
			t.Errorf("got %v and %s\nwant %s", err, got, &want)
		}
	}
}

func TestListPrintsEachPageAsItComes(t *testing.T) {
	r, printed := newRemote(t, newPagedService("a", "b", "c", "lost", "z"), "text")
	err := streamList(r, scheduler.ListQuery{}, &listTable{})
	if err == nil || !strings.Contains(err.Error(), "--after lost") {
		t.Errorf("got %v", err)
	}
	if got := printed.String(); strings.Count(got, "\n") != 5 || strings.Count(got, "OWNER") != 1 {
		t.Errorf("got %s", got)
	}
}
