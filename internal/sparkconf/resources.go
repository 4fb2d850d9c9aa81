// Package sparkconf defines the Spark conf keys that Synapse Kernel interprets, and the rules for their values.
package sparkconf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
)

// Conf keys that select the cluster and size the application.
const (
	Master            = "spark.master"
	DriverCores       = "spark.driver.cores"
	DriverMemory      = "spark.driver.memory"
	ExecutorCores     = "spark.executor.cores"
	ExecutorMemory    = "spark.executor.memory"
	ExecutorInstances = "spark.executor.instances"
	DynamicAllocation = "spark.dynamicAllocation.enabled"
	MinExecutors      = "spark.dynamicAllocation.minExecutors"
	MaxExecutors      = "spark.dynamicAllocation.maxExecutors"
)

// Resources are an application's cores, memory and executor count. A zero field is unset.
// The JSON keys are part of the session record format.
type Resources struct {
	DriverMemory   string `json:"driverMemory,omitempty"`
	DriverCores    int    `json:"driverCores,omitempty"`
	ExecutorMemory string `json:"executorMemory,omitempty"`
	ExecutorCores  int    `json:"executorCores,omitempty"`
	NumExecutors   int    `json:"numExecutors,omitempty"`
}

// ParseResources returns the resources that conf sets. With dynamic allocation, NumExecutors defaults to MinExecutors.
func ParseResources(conf map[string]string) (Resources, error) {
	var errs []error
	parseCount := func(key string) int {
		count, err := strconv.Atoi(cmp.Or(strings.TrimSpace(conf[key]), "0"))
		if err != nil || count < 0 {
			errs = append(errs, fmt.Errorf("%s must be a non-negative integer, not %q", key, conf[key]))
		}
		return count
	}
	resources := Resources{
		DriverMemory: conf[DriverMemory], DriverCores: parseCount(DriverCores),
		ExecutorMemory: conf[ExecutorMemory], ExecutorCores: parseCount(ExecutorCores),
		NumExecutors: parseCount(ExecutorInstances),
	}
	if resources.NumExecutors == 0 && IsDynamic(conf) {
		resources.NumExecutors = parseCount(MinExecutors)
	}
	return resources, errors.Join(errs...)
}

// RemoveResources deletes the keys that Resources.Conf sets.
func RemoveResources(conf map[string]string) {
	for _, key := range []string{DriverMemory, DriverCores, ExecutorMemory, ExecutorCores, ExecutorInstances} {
		delete(conf, key)
	}
}

func IsDynamic(conf map[string]string) bool {
	return strings.EqualFold(strings.TrimSpace(conf[DynamicAllocation]), "true")
}

// Conf returns the fields that are set, as conf entries.
func (r Resources) Conf() map[string]string {
	conf := map[string]string{
		DriverMemory: r.DriverMemory, DriverCores: strconv.Itoa(r.DriverCores),
		ExecutorMemory: r.ExecutorMemory, ExecutorCores: strconv.Itoa(r.ExecutorCores),
		ExecutorInstances: strconv.Itoa(r.NumExecutors),
	}
	maps.DeleteFunc(conf, func(_, value string) bool { return value == "" || value == "0" })
	return conf
}

// Or returns r with each unset field taken from defaults.
func (r Resources) Or(defaults Resources) Resources {
	return Resources{
		DriverMemory:   cmp.Or(r.DriverMemory, defaults.DriverMemory),
		DriverCores:    cmp.Or(r.DriverCores, defaults.DriverCores),
		ExecutorMemory: cmp.Or(r.ExecutorMemory, defaults.ExecutorMemory),
		ExecutorCores:  cmp.Or(r.ExecutorCores, defaults.ExecutorCores),
		NumExecutors:   cmp.Or(r.NumExecutors, defaults.NumExecutors),
	}
}
