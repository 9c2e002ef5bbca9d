package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/scheduler"
)

const (
	// payloadRunes is how much of a payload a list shows.
	payloadRunes = 60
	// largestPage is the most jobs that one read of the list or the status gives.
	largestPage = 10_000
)

func newListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the stored jobs",
		Long: `List the stored jobs in order of name. It prints each page as it is read, so the
jobs may be any number, and --timeout is for each page.`,
		Example: `  leadcron list --task report -n 20
  leadcron list --owner acme -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var q scheduler.ListQuery
	selected := selectorFlags(cmd, "show the")
	selected.addOwnerFlag(cmd)
	cmd.Flags().IntVarP(&q.Limit, "limit", "n", 0, "show up to `N` jobs (default: all)")
	cmd.Flags().StringVar(&q.After, "after", "", "show the jobs that follow this `JOB`")
	return throughBackend(cmd, func(ctx context.Context, r *remote, _ []string) error {
		q.Task, q.Owner, q.State = string(selected.task), string(selected.owner), string(selected.state)
		if q.After == "" {
			if err := r.warnOfUnlisted(ctx); err != nil {
				return err
			}
		}
		var printer listPrinter = &listTable{hasRoles: r.hasSeveralRoles(), ifEmpty: "no job" + selected.describe() + " is stored"}
		if r.output.isJSON() {
			printer = &listJSON{}
		}
		return streamList(r, q, printer)
	})
}

// listPage is a part of a list. The next of the last is empty unless -n has cut the list short.
type listPage struct {
	specs           []scheduler.Spec
	next            string
	isFirst, isLast bool
}

// listPrinter gets the pages in order. An error of out that it ignores comes again at the flush.
type listPrinter interface {
	print(out *bufio.Writer, page listPage) error
}

// streamList holds one page at a time. q's Limit is for all pages together.
func streamList(r *remote, q scheduler.ListQuery, printer listPrinter) error {
	out := bufio.NewWriter(r.cmd.OutOrStdout())
	for isFirst := true; ; isFirst = false {
		specs, next, err := r.readListPage(q)
		if err != nil && !isFirst {
			return fmt.Errorf("%w; the list is incomplete, and --after %s goes on with it", err, q.After)
		}
		if err != nil {
			return err
		}
		isLast := next == "" || q.Limit > 0 && len(specs) >= q.Limit
		if err := cmp.Or(printer.print(out, listPage{specs, next, isFirst, isLast}), out.Flush()); err != nil {
			return err
		}
		if isLast {
			offerNextPage(r.cmd, next)
			return nil
		}
		q.After = next
		q.Limit = max(q.Limit-len(specs), 0)
	}
}

func (r *remote) readListPage(q scheduler.ListQuery) (specs []scheduler.Spec, next string, _ error) {
	ctx, cancel := context.WithTimeout(r.cmd.Context(), r.timeout)
	defer cancel()
	q.Limit = min(q.Limit, largestPage)
	return r.List(ctx, q)
}

// listTable aligns each page by itself.
type listTable struct {
	hasRoles, hasOwners bool
	ifEmpty             string
}

func (t *listTable) print(out *bufio.Writer, page listPage) error {
	if page.isFirst && page.isLast && len(page.specs) == 0 {
		_, err := fmt.Fprintln(out, inert(t.ifEmpty))
		return err
	}
	var rows [][]string
	if page.isFirst { // a later page may have an owner
		t.hasOwners = !page.isLast || slices.ContainsFunc(page.specs, func(s scheduler.Spec) bool { return s.Owner != "" })
		rows = append(rows, t.header())
	}
	for _, spec := range page.specs {
		if payload := []rune(spec.Payload); len(payload) > payloadRunes {
			spec.Payload = string(payload[:payloadRunes]) + "…"
		}
		rows = append(rows, t.row(spec))
	}
	return printTable(out, rows)
}

func (t *listTable) header() []string {
	return t.cells("ROLE", "JOB", "TASK", "OWNER", "SCHEDULE", "PAYLOAD")
}

func (t *listTable) row(spec scheduler.Spec) []string {
	return t.cells(spec.Role, spec.Name, spec.Task, spec.Owner, describeTicks(spec), spec.Payload)
}

func (t *listTable) cells(role, job, task, owner, ticks, payload string) []string {
	if t.hasOwners {
		return withRole(t.hasRoles, role, job, task, owner, ticks, payload)
	}
	return withRole(t.hasRoles, role, job, task, ticks, payload)
}

// listJSON prints what printJSON would for one [apitype.Page] with all of the jobs.
type listJSON struct{ hasJobs bool }

func (l *listJSON) print(out *bufio.Writer, page listPage) error {
	if page.isFirst {
		fmt.Fprint(out, "{\n  \"jobs\": [")
	}
	for _, spec := range page.specs {
		if l.hasJobs {
			fmt.Fprint(out, ",")
		}
		fmt.Fprint(out, "\n    ")
		if err := printNested(out, "    ", apitype.JobOf(spec)); err != nil {
			return err
		}
		l.hasJobs = true
	}
	if !page.isLast {
		return nil
	}
	if l.hasJobs {
		fmt.Fprint(out, "\n  ")
	}
	fmt.Fprint(out, "]")
	if page.next != "" {
		fmt.Fprint(out, ",\n  \"next\": ")
		if err := printNested(out, "", page.next); err != nil {
			return err
		}
	}
	_, err := fmt.Fprint(out, "\n}\n")
	return err
}

// printNested prints a JSON value that lies within another, with no end of line.
func printNested[T any](out io.Writer, indent string, value T) error {
	var text bytes.Buffer
	if err := newJSONEncoder(&text, indent).Encode(value); err != nil {
		return err
	}
	_, err := out.Write(bytes.TrimSpace(text.Bytes()))
	return err
}
