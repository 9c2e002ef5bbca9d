package manifests_test

import (
	"path/filepath"
	"testing"

	"github.com/leadcron/leadcron/cmd/leadcron/internal/manifests"
)

func TestPodsGetACalendarThatIsNotUTF8(t *testing.T) {
	const latin1 = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:D\xeda\nDTSTART:20200110\nRRULE:FREQ=YEARLY\nEND:VEVENT\nEND:VCALENDAR\n"
	dir := writeTree(t, map[string]string{"my.yaml": "leader: {role: r}\ncalendars: {h: {file: h.ics}}", "h.ics": latin1})
	o := generate(t, manifests.Options{ConfigFile: filepath.Join(dir, "my.yaml")}, "")
	equal(t, "the calendar", string(o.configMap.BinaryData["h.ics"]), latin1)
}
