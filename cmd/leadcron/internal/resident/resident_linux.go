package resident

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// UnmapProgram takes the program's code and constants out of the process's page tables.
func UnmapProgram() error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		return err
	}
	for _, m := range unchangedMappings(string(smaps), program) {
		if _, _, errno := unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED); errno != 0 {
			return fmt.Errorf("madvise: %w", errno)
		}
	}
	return nil
}

type mapping struct{ start, end uintptr }

// unchangedMappings returns the read-only mappings of a file that have no page of their own, in
// memory or in swap. The loader or a debugger may have changed a page, and that change would be lost.
func unchangedMappings(smaps, path string) (found []mapping) {
	var (
		current   mapping
		unchanged bool
	)
	for line := range strings.Lines(smaps) {
		fields := strings.Fields(line)
		switch {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"): // a mapping's first line
			_, err := fmt.Sscanf(fields[0], "%x-%x", &current.start, &current.end)
			unchanged = err == nil && !strings.Contains(fields[1], "w") && strings.HasSuffix(line, " "+path+"\n")
		case fields[0] == "Anonymous:":
			unchanged = unchanged && fields[1] == "0"
		case fields[0] == "Swap:" && fields[1] == "0" && unchanged: // it comes after Anonymous
			found = append(found, current)
		}
	}
	return found
}
