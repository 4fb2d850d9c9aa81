package sagemakerrunner

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"synapsekernel/internal/cloud/storage"
	"synapsekernel/internal/job/spec"
	"synapsekernel/internal/job/staging"
)

// addProgram stages the entry file and its dependencies, and returns the entry's path in the container.
func (s *submission) addProgram() (string, error) {
	step := s.area.Step
	mainFile, jars := step.MainFile()
	uri := mainFile
	var err error
	if spec.IsLocal(mainFile) {
		uri, err = s.area.AddCodeFile(path.Join("input/code", path.Base(mainFile)), mainFile)
	} else if !isS3(mainFile) {
		err = fmt.Errorf("on SageMaker, the entry file must be in the code directory or in S3, not at %s", mainFile)
	}
	if err != nil {
		return "", err
	}
	containerPath := path.Join(s.addInput("code", uri), path.Base(mainFile))
	if step.Entry.ClassName != "" {
		s.appendEntrypoint("--class", step.Entry.ClassName)
	}
	modules, err := s.area.ZipModules()
	if err != nil {
		return "", err
	}
	for _, list := range []dependencyList{
		{name: "py-files", confKey: "spark.submit.pyFiles", files: step.PyFiles, modules: modules},
		{name: "jars", confKey: "spark.jars", files: jars},
		{name: "files", confKey: "spark.files", files: step.Files},
		{name: "archives", confKey: "spark.archives", files: step.Archives},
	} {
		if err := s.addDependencies(list); err != nil {
			return "", fmt.Errorf("%s: %w", list.name, err)
		}
	}
	return containerPath, nil
}

// dependencyList is the files of one spark-submit option.
type dependencyList struct {
	name, confKey string
	files         []string
	modules       []byte
}

// addDependencies uses the container's option for one directory, or for a short list of S3 URIs. The option cannot
// mix the two or rename a file, and archives have none, so any other list goes in conf, which has no length limit.
func (s *submission) addDependencies(list dependencyList) error {
	staged, remote, err := s.stageDependencies(list)
	if err != nil || len(staged)+len(remote) == 0 {
		return err
	}
	var directory string
	if len(staged) > 0 {
		directory = s.addInput(list.name, storage.Join(s.area.URI, "input", list.name))
	}
	remoteURIs := strings.Join(remote, ",")
	hasOtherScheme := slices.ContainsFunc(remote, func(uri string) bool { return !isS3(uri) })
	hasOption := list.name != "archives" && s.conf[list.confKey] == ""
	switch {
	case hasOption && len(remote) == 0 && !strings.ContainsAny(strings.Join(staged, ""), "#,% "):
		s.appendEntrypoint("--"+list.name, directory)
	case hasOption && len(staged) == 0 && len(remoteURIs) <= maxArgumentLength && !hasOtherScheme:
		s.appendEntrypoint("--"+list.name, remoteURIs)
	default:
		for index, file := range staged {
			name, alias := spec.SplitAlias(file)
			staged[index] = storage.Escape("file://"+path.Join(directory, name)) + alias
		}
		uris := strings.Join(slices.Concat(staged, remote), ",")
		s.conf[list.confKey] = strings.Trim(uris+","+s.conf[list.confKey], ",")
	}
	return nil
}

// stageDependencies returns the base names of the local files, each with its #alias, and the other files' URIs.
func (s *submission) stageDependencies(list dependencyList) (staged, remote []string, err error) {
	directory, sources := path.Join("input", list.name), map[string]string{}
	if list.modules != nil {
		s.area.Add(storage.Item{Name: path.Join(directory, staging.ModuleArchiveName), Data: list.modules})
		staged = append(staged, staging.ModuleArchiveName)
		sources[staging.ModuleArchiveName] = "the code directory's modules"
	}
	for _, file := range list.files {
		if !spec.IsLocal(file) {
			remote = append(remote, file)
			continue
		}
		name, alias := spec.SplitAlias(file)
		base := path.Base(name)
		if other := sources[base]; other != "" {
			return nil, nil, fmt.Errorf("%s and %s would both be %s on the pool: rename one", other, name, base)
		}
		if _, err := s.area.AddCodeFile(path.Join(directory, base), name); err != nil {
			return nil, nil, err
		}
		staged, sources[base] = append(staged, base+alias), name
	}
	return staged, remote, nil
}
