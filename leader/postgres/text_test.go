package postgres

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestEscapedJSONIsASCIIMeansTheSameAndComesBackByteForByte(t *testing.T) {
	parts := []string{"a", `\`, `\u`, "u", "00FC", "D83D", "ü", "あ", "😀", "\U0010ffff", "\ufffd", "\u2028", "\u2029", "\u0080", "\x00", "\x1e", "<", `"`, "\xff", "\xed\xa0\x80"}
	dice := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var text string
		for range dice.IntN(8) {
			text += parts[dice.IntN(len(parts))]
		}
		plain, _ := json.Marshal(text)
		escaped := escape(string(plain))
		var want, got string
		if json.Unmarshal(plain, &want) != nil || json.Unmarshal([]byte(escaped), &got) != nil || got != want {
			t.Fatalf("%s does not mean what %s does", escaped, plain)
		}
		if strings.ContainsFunc(escaped, func(r rune) bool { return r >= utf8.RuneSelf }) {
			t.Fatalf("%s is not ASCII", escaped)
		}
		for _, stored := range []string{escaped, string(plain)} {
			if back := string(unescape([]byte(stored))); back != string(plain) {
				t.Fatalf("%s is read as %s; want %s", stored, back, plain)
			}
		}
	}
}

func TestEscapesThatAreCutShortOrHalfAPairAreLeftAlone(t *testing.T) {
	for _, stored := range []string{`\u`, `\u\`, `\u00F`, `\uD83D`, `\uD83D\u`, `\uD83D\u0041`, `\uDE00x`, `\u+0FC`} {
		if got := string(unescape([]byte(stored))); got != stored {
			t.Errorf("%s is read as %s", stored, got)
		}
	}
}
