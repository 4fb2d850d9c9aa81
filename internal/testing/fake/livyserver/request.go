package livyserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"synapsekernel/internal/testing/fake/web"
)

// decode decodes a request as Livy does: field names are case-sensitive, and an unknown field is an error.
func decode(w http.ResponseWriter, r *http.Request, value any) bool {
	var fields map[string]json.RawMessage
	body := web.ReadBody(r)
	err := cmp.Or(json.Unmarshal(body, &fields), json.Unmarshal(body, value))
	for _, field := range reflect.VisibleFields(reflect.TypeOf(value).Elem()) {
		delete(fields, field.Tag.Get("json"))
	}
	for name := range fields {
		err = fmt.Errorf("Unrecognized field %q, not marked as ignorable", name)
	}
	if err != nil {
		web.WriteJSON(w, http.StatusBadRequest, err.Error())
	}
	return err == nil
}

// scalar is a conf value. Livy converts numbers and booleans to strings.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if strings.ContainsAny(string(data[:1]), `"{[`) {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

// launchRequest holds the request fields that sessions and batches share.
type launchRequest struct {
	Name           string            `json:"name"`
	ProxyUser      string            `json:"proxyUser"`
	Queue          string            `json:"queue"`
	Jars           []string          `json:"jars"`
	PyFiles        []string          `json:"pyFiles"`
	Files          []string          `json:"files"`
	Archives       []string          `json:"archives"`
	DriverMemory   string            `json:"driverMemory"`
	DriverCores    int               `json:"driverCores"`
	ExecutorMemory string            `json:"executorMemory"`
	ExecutorCores  int               `json:"executorCores"`
	NumExecutors   int               `json:"numExecutors"`
	Conf           map[string]scalar `json:"conf"`
}

// buildSparkConf validates the request and converts it to Spark properties.
func (l launchRequest) buildSparkConf() (map[string]string, error) {
	conf := map[string]string{}
	for key, value := range l.Conf {
		if key == "spark.master" || key == "spark.submit.deployMode" {
			return nil, fmt.Errorf("Blacklisted configuration values in session config: %s", key)
		}
		conf[key] = string(value)
	}
	for key, uris := range map[string][]string{
		"spark.jars": l.Jars, "spark.submit.pyFiles": l.PyFiles, "spark.files": l.Files,
		"spark.yarn.dist.archives": l.Archives, "spark.archives": nil,
		"spark.yarn.dist.files": nil, "spark.yarn.dist.jars": nil, "spark.yarn.jars": nil,
	} {
		uris = append(uris, strings.Fields(strings.ReplaceAll(conf[key], ",", " "))...)
		for _, uri := range uris {
			if err := validateURI(uri); err != nil {
				return nil, err
			}
		}
		if len(uris) > 0 {
			conf[key] = strings.Join(uris, ",")
		}
	}
	for key, value := range map[string]string{
		"spark.app.name":           l.Name,
		"spark.yarn.queue":         l.Queue,
		"spark.driver.memory":      l.DriverMemory,
		"spark.executor.memory":    l.ExecutorMemory,
		"spark.driver.cores":       strconv.Itoa(l.DriverCores),
		"spark.executor.cores":     strconv.Itoa(l.ExecutorCores),
		"spark.executor.instances": strconv.Itoa(l.NumExecutors),
	} {
		if value != "" && value != "0" {
			conf[key] = value
		}
	}
	return conf, nil
}

// validateURI rejects paths on the server's file system, as Livy does with an empty whitelist.
func validateURI(text string) error {
	uri, err := url.Parse(text)
	switch {
	case err != nil:
		return err
	case strings.Contains(text, " "):
		return fmt.Errorf("java.net.URISyntaxException: Illegal character in path: %s", text)
	case uri.Scheme == "" && !path.IsAbs(uri.Path):
		return fmt.Errorf("requirement failed: Path '%s' is not absolute.", uri.Path)
	case uri.Scheme == "" || uri.Scheme == "file":
		return fmt.Errorf("requirement failed: Local path %s cannot be added to user sessions.", uri.Path)
	}
	return nil
}

var (
	timeSyntax = regexp.MustCompile(`^([0-9]+)([a-z]*)$`)
	timeUnits  = map[string]time.Duration{
		"us": time.Microsecond, "": time.Millisecond, "ms": time.Millisecond, "s": time.Second,
		"m": time.Minute, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
	}
)

// parseDuration parses a Livy duration such as "90s": an integer and at most one unit.
func parseDuration(text string, fallback time.Duration) (time.Duration, error) {
	if text == "" {
		return fallback, nil
	}
	if parts := timeSyntax.FindStringSubmatch(strings.ToLower(text)); parts != nil && timeUnits[parts[2]] > 0 {
		count, err := strconv.Atoi(parts[1])
		return time.Duration(count) * timeUnits[parts[2]], err
	}
	return 0, fmt.Errorf("Invalid time string: %s", text)
}

// kinds maps each name that Livy accepts for a language to the one that it reports.
var kinds = map[string]string{
	"spark": "spark", "scala": "spark", "pyspark": "pyspark", "python": "pyspark", "sql": "sql", "shared": "shared",
}
