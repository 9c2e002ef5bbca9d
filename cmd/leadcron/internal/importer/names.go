package importer

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/leadcron/leadcron/internal/names"
)

// maxQualifiers is how many words a name may gain to be told from others.
const maxQualifiers = 3

// nameJobs gives each job a valid name of its own. The ledger knows jobs by name,
// so a name must not depend on the order of lines or files. Jobs that wish for one
// name gain the words that tell them apart, or else a digest of their settings.
func nameJobs(jobs []*job) {
	wishes := map[*job]string{}
	for _, j := range jobs {
		wishes[j] = j.name
		j.name = withSuffix(j.name, "")
	}
	for range maxQualifiers {
		for _, rivals := range sameName(jobs) {
			addQualifiers(rivals)
		}
	}
	for _, rivals := range sameName(jobs) {
		addDigests(rivals)
	}
	numberCopies(jobs)
	for _, j := range jobs {
		if j.named && j.name != wishes[j] {
			j.note("it is renamed, since the name %q is taken or not valid", wishes[j])
		}
	}
}

// sameName returns the groups of two or more jobs that have one name.
func sameName(jobs []*job) [][]*job {
	byName := map[string][]*job{}
	for _, j := range jobs {
		byName[j.name] = append(byName[j.name], j)
	}
	var groups [][]*job
	for _, j := range jobs {
		if group := byName[j.name]; len(group) > 1 && group[0] == j {
			groups = append(groups, group)
		}
	}
	return groups
}

// addQualifiers adds to each name the job's first qualifier that not all rivals have.
func addQualifiers(rivals []*job) {
	having := map[string]int{}
	for _, j := range rivals {
		for _, word := range slices.Compact(slices.Sorted(slices.Values(j.qualifiers))) {
			having[word]++
		}
	}
	for _, j := range rivals {
		i := slices.IndexFunc(j.qualifiers, func(word string) bool { return having[word] < len(rivals) })
		if i >= 0 {
			j.name = withSuffix(j.name, j.qualifiers[i])
			j.qualifiers = slices.Delete(j.qualifiers, i, i+1)
		}
	}
}

// addDigests tells apart the rivals that differ in any setting.
func addDigests(rivals []*job) {
	digests := make([]string, len(rivals))
	for i, j := range rivals {
		digests[i] = digest(j.zone + fingerprint(slices.Concat(j.settings, j.policies, j.env.entries())))
	}
	if !slices.ContainsFunc(digests, func(d string) bool { return d != digests[0] }) {
		return
	}
	for i, j := range rivals {
		j.name = withSuffix(j.name, digests[i])
	}
}

func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:3])
}

// numberCopies numbers the jobs that nothing tells apart, so that their order is of no account.
func numberCopies(jobs []*job) {
	taken := map[string]bool{}
	for _, j := range jobs {
		taken[j.name] = true
	}
	for _, copies := range sameName(jobs) {
		first, number := copies[0].name, 1
		for _, j := range copies[1:] {
			for taken[j.name] {
				number++
				j.name = withSuffix(first, strconv.Itoa(number))
			}
			taken[j.name] = true
			j.note("it repeats the job %q, so that work runs more than once", first)
		}
	}
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// withSuffix returns a valid job name. A long one is cut before its suffix.
func withSuffix(name, suffix string) string {
	clean := func(s string, length int) string {
		s = strings.Trim(notInName.ReplaceAllString(s, "-"), "-_.")
		return strings.TrimRight(s[:min(len(s), length)], "-_.")
	}
	suffix = clean(suffix, names.MaxLength/2)
	if suffix != "" {
		suffix = "-" + suffix
	}
	name = clean(name, names.MaxLength-len(suffix))
	if name == "" {
		name = "job"
	}
	return name + suffix
}
