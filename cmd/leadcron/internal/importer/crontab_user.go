package importer

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	userName = regexp.MustCompile(`^[A-Za-z_][\w.-]*\$?(:[\w.-]+)?$`)
	// bareWord may be a subcommand as well as a program.
	bareWord = regexp.MustCompile(`^[A-Za-z][\w:-]*$`)
	// accounts are users that are not also programs.
	accounts = strings.Fields("root www-data www nobody apache ubuntu ec2-user")
	// usersOrPrograms are common as both.
	usersOrPrograms = strings.Fields("admin app backup daemon deploy git mail munin mysql nginx postgres redis")
	// programs are common first words of a command, beside the wrappers, the
	// interpreters and the preludes.
	programs = strings.Fields(`aws borg cat certbot chmod chown composer cp curl drush find gzip kill logger logrotate ls make mv
		mysqldump pg_dump pkill psql rails rake rclone restic rm rsync scp sed service systemctl tar wget wp`)
)

func isProgram(word string) bool {
	return isLauncher(word) || slices.Contains(programs, word) || slices.Contains(preludes, word)
}

// mayHaveUser reports whether s can be read as a user and a command.
func mayHaveUser(s string) bool {
	user, command := cutWord(s)
	command = cronOption.ReplaceAllString(command, "")
	return userName.MatchString(user) && command != "" && !strings.ContainsAny(command[:1], "-<>|&;#%")
}

// columnSign is what one entry suggests about a user column.
type columnSign int

const (
	surelyUser    columnSign = iota // root /srv/run
	surelyProgram                   // /srv/run, cd /srv
	likelyProgram                   // node /srv/run, as some images have a user called node
	eitherWay                       // backup /srv/run
	twoBareWords                    // report weekly
)

func columnSignOf(rest string) columnSign {
	first, command := cutWord(rest)
	second, _ := cutWord(command)
	switch {
	case !mayHaveUser(rest), extraField.MatchString(first):
		return surelyProgram
	case slices.Contains(accounts, first), first == "node" && slices.Contains([]string{"node", "npm", "npx"}, path.Base(second)):
		return surelyUser
	case first == "node" || first == "docker":
		return likelyProgram
	case isProgram(first):
		return surelyProgram
	case !bareWord.MatchString(second) || isProgram(second) || slices.Contains(usersOrPrograms, first):
		return eitherWay
	}
	return twoBareWords
}

func inCronD(file string) bool {
	abs, err := filepath.Abs(file)
	return err == nil && file != "stdin" && filepath.Base(filepath.Dir(abs)) == "cron.d"
}

// crontabKind works out whether the entries have a user column, which nothing in a
// crontab states. The file's place is only a hint, since images keep user crontabs in
// cron.d too. If both readings make sense, it fails and returns Auto.
func (d *draft) crontabKind(file string, lines []cronLine) string {
	first := map[columnSign]cronLine{}
	for _, line := range slices.Backward(lines) {
		if line.isEntry() {
			first[columnSignOf(line.rest)] = line
		}
	}
	has := func(sign columnSign) bool {
		_, ok := first[sign]
		return ok
	}
	word := func(sign columnSign) string {
		word, _ := cutWord(first[sign].rest)
		return word
	}
	const ask = "use --format system-crontab if this file has a user column, else --format crontab"
	askAbout := func(sign columnSign) string {
		d.fail(first[sign].at, "%.40q may be a user or a program: %s", word(sign), ask)
		return Auto
	}
	mention := func(sign columnSign) {
		d.note(first[sign].at, "%.40q was read as a program; if it is a user, import again with --format system-crontab", word(sign))
	}
	inSystemPlace := inCronD(file) || strings.HasSuffix(filepath.ToSlash(file), "etc/crontab")

	switch {
	case has(surelyUser) && has(surelyProgram):
		d.fail(first[surelyProgram].at, "a system crontab needs a user and then a command, and line %d has the user %s, while this line starts with %.40q: %s",
			first[surelyUser].at.line, word(surelyUser), word(surelyProgram), ask)
		return Auto
	case has(surelyUser):
		return SystemCrontab

	case inSystemPlace && has(surelyProgram) && has(eitherWay):
		return askAbout(eitherWay)
	case inSystemPlace && has(surelyProgram):
		mention(surelyProgram)
	case inSystemPlace && has(likelyProgram):
		return askAbout(likelyProgram)
	case inSystemPlace && has(twoBareWords) && !has(eitherWay):
		return askAbout(twoBareWords)
	case inSystemPlace:
		return SystemCrontab

	case has(eitherWay) && !has(surelyProgram):
		return askAbout(eitherWay)
	case has(eitherWay):
		mention(eitherWay)
	case has(twoBareWords) && !has(surelyProgram):
		mention(twoBareWords)
	}
	return UserCrontab
}
