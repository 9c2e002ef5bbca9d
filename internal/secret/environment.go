package secret

import (
	"slices"
	"strings"
)

// This file finds secrets in a process's variables, each of which is NAME=VALUE.

const (
	// tokenVariable has the token for the command line, and is never inherited.
	tokenVariable = "LEADCRON_TOKEN"
	// minDistinct is the length from which a text does not lie within another by chance.
	minDistinct = 16
)

// InEnvironment returns the secrets in a process's variables.
func InEnvironment(environ []string) (secrets []string) {
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		secrets = append(secrets, InSetting(name, value)...)
	}
	return secrets
}

// VariablesWithToken names the variables that hold the token, or a part of it that is among secrets.
func VariablesWithToken(environ []string, token string, secrets []string) (names []string) {
	if token == "" {
		return nil
	}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		holdsAll := strings.TrimSpace(value) == token || slices.Contains(strings.Fields(value), token) || len(token) >= minDistinct && strings.Contains(value, token)
		holdsPart := strings.Contains(token, strings.TrimSpace(value)) && slices.Contains(secrets, value)
		if holdsAll || holdsPart {
			names = append(names, name)
		}
	}
	return names
}

// Withhold keeps the variables of these names from commands, for good.
func (s *Set) Withhold(names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.withheld = slices.Compact(slices.Sorted(slices.Values(append(s.withheld, names...))))
}

// Withholds reports whether commands must not inherit a variable.
func (s *Set) Withholds(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	if name == tokenVariable || s == nil {
		return name == tokenVariable
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.withheld, name)
}
