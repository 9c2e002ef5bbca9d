//go:build !linux

package resident

// UnmapProgram does nothing on this system.
func UnmapProgram() error { return nil }
