//go:build unix

package action

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/logqueue"
	"github.com/leadcron/leadcron/internal/secret"
)

// BenchmarkMasking times a command that only prints 100 MB, to a log that is thrown away. It then
// times the masking of those bytes alone, in the pieces that a pipe gives, and reports its share.
func BenchmarkMasking(b *testing.B) {
	passwords := []string{"hunter2!"}
	for range 999 {
		passwords = append(passwords, rand.Text())
	}
	var text bytes.Buffer
	for line := 0; text.Len() < 100e6; line++ {
		fmt.Fprintf(&text, "2030-01-01T06:00:%02d.%03dZ INFO sent invoice %d to https://billing.example/c/%x in %d ms", line%60, line%1000, line, line*7919, line%300)
		switch {
		case line%1000 == 0:
			text.WriteString(" with " + passwords[0])
		case line%20 == 0:
			text.WriteString(" for someone@example.com")
		}
		text.WriteByte('\n')
	}
	path := filepath.Join(b.TempDir(), "output")
	if err := os.WriteFile(path, text.Bytes(), 0o600); err != nil {
		b.Fatal(err)
	}
	stdout := rawStdout
	rawStdout = newRawStream(io.Discard)
	defer func() { rawStdout = stdout }()

	for _, output := range []string{"lines", "raw"} {
		for _, count := range []int{10, 1000} {
			b.Run(fmt.Sprintf("%s/secrets=%d", output, count), func(b *testing.B) {
				secrets := &secret.Set{}
				secrets.Use(passwords[:count])
				log := logqueue.Wrap(slog.New(slog.NewTextHandler(io.Discard, nil)))
				run := Command(config.Command{Args: []string{"cat", path}, Output: output}, log, nil)
				var masking time.Duration
				for b.Loop() {
					if err := run(secret.Into(context.Background(), secrets), aRun); err != nil {
						b.Fatal(err)
					}
					b.StopTimer()
					masking += timeToMask(secrets, text.Bytes())
					b.StartTimer()
				}
				b.ReportMetric(float64(masking.Milliseconds())/float64(b.N), "masking-ms/op")
				b.ReportMetric(100*masking.Seconds()/b.Elapsed().Seconds(), "masking-%")
			})
		}
	}
}

func timeToMask(secrets *secret.Set, text []byte) time.Duration {
	began, w := time.Now(), secrets.Writer(io.Discard)
	for piece := range slices.Chunk(text, 32<<10) {
		_, _ = w.Write(piece)
	}
	w.Flush()
	return time.Since(began)
}
