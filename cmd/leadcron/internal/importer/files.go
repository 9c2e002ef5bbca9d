package importer

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/leadcron/leadcron/internal/textfile"
)

// File is one input.
type File struct {
	Name string
	Data []byte
	// Listed says that the file was found in a directory, not named by the user. If
	// it is of no known format, it is reported and left out.
	Listed bool
	// LeftOut, if it is set, is why a directory's entry was not read.
	LeftOut string
}

// ReadPaths reads files, the files directly in directories, and stdin for "-".
// A file that is reached twice is read once. All together may have 16 MiB.
func ReadPaths(paths []string, stdin io.Reader) ([]File, error) {
	r := pathReader{seen: map[string]bool{}}
	for _, path := range paths {
		var err error
		if path == "-" {
			err = r.readStdin(stdin)
		} else {
			err = r.readPath(path)
		}
		if err != nil {
			return nil, err
		}
	}
	return r.files, nil
}

type pathReader struct {
	files []File
	seen  map[string]bool // by absolute path, with links followed
	size  int
}

func (r *pathReader) readStdin(stdin io.Reader) error {
	data, err := textfile.Read(stdin)
	if err != nil {
		return err
	}
	return r.add(File{Name: "stdin", Data: data})
}

func (r *pathReader) readPath(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return r.read(File{Name: path})
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		return fmt.Errorf("%s: nothing to import: the directory is empty", path)
	}
	for _, e := range entries {
		file := File{Name: filepath.Join(path, e.Name()), Listed: true}
		file.LeftOut = whyNotRead(file.Name)
		if file.LeftOut != "" {
			r.files = append(r.files, file)
		} else if err := r.read(file); err != nil {
			return err
		}
	}
	return nil
}

func (r *pathReader) read(file File) error {
	identity, err := filepath.Abs(file.Name)
	if err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks(identity); err == nil { // a pipe has no target
		identity = target
	}
	if r.seen[identity] {
		return nil
	}
	r.seen[identity] = true
	file.Data, err = textfile.ReadFile(file.Name)
	if err != nil {
		return err
	}
	return r.add(file)
}

func (r *pathReader) add(file File) error {
	r.files = append(r.files, file)
	r.size += len(file.Data)
	if r.size > textfile.MaxBytes {
		return fmt.Errorf("%s: the files together are larger than the limit of 16 MiB", file.Name)
	}
	return nil
}

var (
	// spareCopy matches what editors and package managers leave beside a file.
	spareCopy = regexp.MustCompile(`(?i)^#|~$|\.(bak|old|orig|save|swp|disabled|dpkg-\w+|ucf-\w+|rpm(new|save|orig))$`)
	document  = regexp.MustCompile(`(?i)^readme|\.(md|rst|adoc)$`)
)

// whyNotRead returns "" for an entry of a directory that should be read.
func whyNotRead(path string) string {
	name := filepath.Base(path)
	info, err := os.Stat(path)
	switch {
	case strings.HasPrefix(name, "."):
		return "it is hidden"
	case spareCopy.MatchString(name):
		return "its name is that of a backup or a disabled file"
	case document.MatchString(name):
		return "its name is that of a document"
	case err != nil:
		return "" // reading it gives the error
	case info.IsDir():
		return "it is a directory"
	case !info.Mode().IsRegular():
		return "it is not a regular file"
	}
	return ""
}

// readFile hands a file to the reader of its format.
func (d *draft) readFile(file File) {
	whole := place{file: file.Name}
	if d.givenUp() {
		return
	}
	if file.LeftOut != "" {
		d.note(whole, "left out, as %s; name it on the command line to import it", file.LeftOut)
		return
	}
	// Spring reads properties as Latin-1. Any bytes are valid in that, so it also
	// serves to tell the format of a file whose encoding is wrong.
	latin1, _, err := transform.Bytes(unicode.BOMOverride(charmap.ISO8859_1.NewDecoder()), file.Data)
	if err != nil {
		d.fail(whole, "%w", err)
		return
	}
	sample := textfile.UnixLines(string(latin1))
	format, data := d.opts.Format, file.Data
	if format == Auto {
		format = detect(file.Name, sample)
	}
	if format == Properties {
		data = latin1
	}
	if file.Listed && !looksLike(format, sample) && profileOf(file.Name) == "" {
		d.note(whole, "left out, as it has no crontab entry, manifest or Spring setting")
		return
	}
	text, err := textfile.Decode(data)
	if err != nil {
		d.fail(whole, "%w", err)
		return
	}
	text = textfile.UnixLines(text)
	switch format {
	case YAML:
		d.readYAML(file.Name, text)
	case Properties:
		d.readProperties(file.Name, text)
	default:
		d.readCrontab(file, text, format)
	}
}

var (
	propertiesLine = regexp.MustCompile(`(?m)^[ \t]*spring\.[\w.\[\]-]+[ \t]*=`)
	propertiesKey  = regexp.MustCompile(`(?im)^[ \t]*spring\.`)
	yamlLine       = regexp.MustCompile(`\A\s*[{\[]|(?m)^[ \t-]*["']?(apiVersion|kind|spring[\w.-]*)["']?[ \t]*:`)
	yamlKey        = regexp.MustCompile(`\b(apiVersion|kind|spring[\w.-]*)["']?[ \t]*:`)
	// entryLine is loose, so that an entry with a mistake is refused, not left out. A variable before it is such a mistake.
	entryLine = regexp.MustCompile(`(?im)^[^\w#\n]*(\w+=\S*[\t\pZ]+)*(([\d*~?]\S*[\t\pZ]+){2}|@(reboot|every|hourly|daily|midnight|weekly|monthly|yearly|annually)\b)`)
)

// detect goes by the file's name, then by its text. It returns Auto for a
// crontab that may be of any kind.
func detect(name, text string) string {
	switch ext := strings.ToLower(filepath.Ext(name)); {
	case ext == ".yaml" || ext == ".yml" || ext == ".json":
		return YAML
	case ext == ".properties":
		return Properties
	case yamlLine.MatchString(text):
		return YAML
	case propertiesLine.MatchString(text):
		return Properties
	}
	return Auto
}

// looksLike reports whether text has any sign of being in the format.
func looksLike(format, text string) bool {
	switch format {
	case YAML:
		return yamlKey.MatchString(text)
	case Properties:
		return propertiesKey.MatchString(text)
	}
	return entryLine.MatchString(text)
}
