// Package importer turns crontabs, Kubernetes CronJobs and Spring's leader
// settings into a leadcron config. What it cannot carry over, it reports.
//
// Each format has a reader that adds to a draft. Jobs get their names, and what
// they share is worked out, once all files are read.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The formats that Options.Format can name.
const (
	Auto          = "auto"
	UserCrontab   = "crontab"
	SystemCrontab = "system-crontab"
	Supercronic   = "supercronic"
	YAML          = "yaml" // CronJob manifests or application.yml; JSON too
	Properties    = "properties"
)

// Formats lists the values of Options.Format.
var Formats = []string{Auto, UserCrontab, SystemCrontab, Supercronic, YAML, Properties}

// What Options.As can make of a CronJob.
const (
	AsCommand       = "command"
	AsKubernetesJob = "kubernetes-job"
)

// Actions lists the values of Options.As.
var Actions = []string{AsCommand, AsKubernetesJob}

// Options settle what a file cannot say about itself.
type Options struct {
	// Format is one of Formats, and applies to every file. Empty means Auto.
	Format string
	// As is one of Actions. Empty means AsCommand.
	As string
	// SwitchAt, if it is not empty, is when leadcron takes over from the CronJobs. With no offset it is in their zone.
	SwitchAt string
	// Profiles are the active Spring profiles, in place of spring.profiles.active.
	Profiles []string
}

// Result is what an import gives.
type Result struct {
	// Config is the YAML text. It repeats the warnings and the steps as comments.
	Config []byte
	// Warnings say what was left out or works differently. Each starts with
	// a file's name.
	Warnings []string
	// Steps are the lines of a guide to the switch from CronJobs, if there is one.
	Steps []string
}

// ImportFiles makes one config of all files. If any has mistakes, it yields no
// config, and an error that lists them.
func ImportFiles(files []File, opts Options) (Result, error) {
	opts.Format = cmp.Or(opts.Format, Auto)
	opts.As = cmp.Or(opts.As, AsCommand)
	switch {
	case !slices.Contains(Formats, opts.Format):
		return Result{}, fmt.Errorf("unknown format %q; use one of %s", opts.Format, strings.Join(Formats, ", "))
	case !slices.Contains(Actions, opts.As):
		return Result{}, fmt.Errorf("unknown value %q for --as; use one of %s", opts.As, strings.Join(Actions, ", "))
	case len(files) == 0:
		return Result{}, errors.New("nothing to import: there is no file")
	}

	d := &draft{opts: opts, severalFiles: len(files) > 1}
	for _, file := range files {
		d.readFile(file)
	}
	switchAt, err := readSwitchTime(opts.SwitchAt, d.cronJobs)
	if err != nil {
		return Result{}, fmt.Errorf("--switch-at: %w", err)
	}
	d.addCronJobs(switchAt)
	d.readSpring()
	if len(d.errs) > 0 {
		return Result{}, errors.Join(d.errs...)
	}
	if err := d.checkNotEmpty(files[0].Name); err != nil {
		return Result{}, err
	}
	if len(d.jobs) > 0 && len(d.leader) == 0 {
		d.advise(d.jobs[0].at, "set leader.role before using this in Kubernetes or with PostgreSQL")
	}
	nameJobs(d.jobs)
	d.gatherJobNotes()
	config, err := d.render()
	if err != nil {
		return Result{}, err
	}
	return Result{Config: config, Warnings: d.warnings, Steps: d.steps}, nil
}

// checkNotEmpty fails if the files had nothing of what was asked for. The error
// includes the warnings, which say what was found in its place.
func (d *draft) checkNotEmpty(firstFile string) error {
	var problem string
	switch {
	case len(d.cronJobs) == 0 && (d.opts.As == AsKubernetesJob || d.opts.SwitchAt != ""):
		problem = "--as kubernetes-job and --switch-at are for CronJobs, and there is none"
	case len(d.jobs) > 0 || len(d.springFiles) > 0 || d.sawCrontabEntry:
		return nil
	case d.sawManifest:
		problem = "nothing to import: no manifest is of the kind CronJob"
	default:
		problem = "nothing to import: found no crontab entry, CronJob or Spring setting"
	}
	if !d.severalFiles {
		problem = firstFile + ": " + problem
	}
	found := d.warnings[:min(len(d.warnings), maxErrors)]
	return errors.New(strings.Join(append([]string{problem}, found...), "\n"))
}
