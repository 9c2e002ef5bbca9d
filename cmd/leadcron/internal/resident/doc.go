// Package resident lowers the daemon's resident memory after its start.
//
// Starting touches the program's file all over: each linked package is initialized, whether or
// not the config uses it, and the kernel maps the neighbours of each page too. An idle daemon
// needs few of those pages. Unmapped, they stay in the page cache, where the kernel can
// reclaim them more readily, and are mapped again on their next use.
package resident
