package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

// The least time between two reports of progress.
const progressPauseOnTerminal, progressPauseInLog = 200 * time.Millisecond, 10 * time.Second

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// progressLine rewrites one line on a terminal. Elsewhere it adds a line now and then.
type progressLine struct {
	out        io.Writer
	onTerminal bool
	shownAt    time.Time
	needsClear bool
}

func newProgressLine(out io.Writer) *progressLine {
	return &progressLine{out: out, onTerminal: isTerminal(out), shownAt: time.Now()}
}

func (p *progressLine) show(text string) {
	pause, format := progressPauseInLog, "%s\n"
	if p.onTerminal {
		pause, format = progressPauseOnTerminal, "\r%s\x1b[K"
	}
	if time.Since(p.shownAt) < pause {
		return
	}
	fmt.Fprintf(p.out, format, text)
	p.shownAt = time.Now()
	p.needsClear = p.onTerminal
}

// clear comes before any other output.
func (p *progressLine) clear() {
	if p.needsClear {
		fmt.Fprint(p.out, "\r\x1b[K")
		p.needsClear = false
	}
}
