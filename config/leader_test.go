package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/config"
)

func TestSpringRoleMayBeAnyEndOfAConfigMapKey(t *testing.T) {
	for leader, want := range map[string]string{
		"role: a, spring-role: Order_API":                   "Order_API []",
		"role: a, spring-role: a_b, backend: lease":         "it has no effect",
		"role: a, spring-role: a/b":                         `does not allow "a/b"`,
		"role: a, spring-role: " + strings.Repeat("a", 250): "longer than the 253",
		"role: order_api":                                   "keep its spelling in spring-role",
	} {
		c, err := config.Parse("in", []byte("leader: {"+leader+"}"))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(c.Leader.SpringRole, " ", c.Warnings)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%.60s: got %s, want %s", leader, got, want)
		}
	}
}
