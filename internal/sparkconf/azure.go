package sparkconf

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Defaults for Azure ML serverless Spark.
const (
	DefaultInstanceType   = "standard_e4s_v3"
	DefaultRuntimeVersion = "3.5"
	defaultExecutorCount  = 2
)

// InstanceTypes are the virtual machine sizes of Azure ML serverless Spark.
var InstanceTypes = []string{
	DefaultInstanceType, "standard_e8s_v3", "standard_e16s_v3", "standard_e32s_v3", "standard_e64s_v3",
}

var (
	runtimeVersionPattern = regexp.MustCompile(`^\d+\.\d+(\.\d+)?$`)
	memoryPattern         = regexp.MustCompile(`^\d+[kKmMgGtTpP][bB]?$`)
)

// IsInstanceType reports whether name is in InstanceTypes, ignoring case.
func IsInstanceType(name string) bool { return slices.Contains(InstanceTypes, strings.ToLower(name)) }

func IsRuntimeVersion(version string) bool { return runtimeVersionPattern.MatchString(version) }

// InstanceResources returns a driver and two executors that each fill one instance, the unit that Azure bills.
// An unknown instanceType counts as DefaultInstanceType, which equals a Synapse pool's small node.
func InstanceResources(instanceType string) Resources {
	cores := 4 << max(0, slices.Index(InstanceTypes, strings.ToLower(instanceType)))
	memory := fmt.Sprintf("%dg", min(7*cores, 400))
	return Resources{
		DriverMemory: memory, DriverCores: cores, ExecutorMemory: memory, ExecutorCores: cores,
		NumExecutors: defaultExecutorCount,
	}
}

// KeyError is a validation error for one conf key. Message names the key.
type KeyError struct{ Key, Message string }

func (e KeyError) Error() string { return e.Message }

// CheckAzureResources applies Azure ML's rules for cores, memory and executor counts.
// It skips each value for which isDeferred returns true; isDeferred may be nil.
func CheckAzureResources(conf map[string]string, isDeferred func(value string) bool) []KeyError {
	var errs []KeyError
	require := func(isValid bool, key, format string, args ...any) {
		if !isValid && (isDeferred == nil || !isDeferred(conf[key])) {
			errs = append(errs, KeyError{key, fmt.Sprintf(format, args...)})
		}
	}
	// parseCount returns 0 for an invalid or deferred value.
	parseCount := func(key string) int {
		count, err := strconv.Atoi(conf[key])
		require(err == nil && count > 0, key, "Azure ML needs %s in conf, as a positive integer", key)
		return max(count, 0)
	}
	parseCount(DriverCores)
	parseCount(ExecutorCores)
	for _, key := range []string{DriverMemory, ExecutorMemory} {
		require(memoryPattern.MatchString(conf[key]), key, "Azure ML needs %s in conf, as a size such as 2g", key)
	}
	switch {
	case isDeferred != nil && isDeferred(conf[DynamicAllocation]):
	case IsDynamic(conf):
		minCount, maxCount := parseCount(MinExecutors), parseCount(MaxExecutors)
		if minCount == 0 || maxCount == 0 {
			break
		}
		require(minCount <= maxCount, MinExecutors, "%s is above %s", MinExecutors, MaxExecutors)
		if _, isSet := conf[ExecutorInstances]; isSet && minCount <= maxCount {
			count := parseCount(ExecutorInstances)
			require(count == 0 || minCount <= count && count <= maxCount, ExecutorInstances,
				"%s must be between minExecutors and maxExecutors", ExecutorInstances)
		}
	default:
		parseCount(ExecutorInstances)
		for _, key := range []string{MinExecutors, MaxExecutors} {
			if _, isSet := conf[key]; isSet {
				errs = append(errs, KeyError{key, fmt.Sprintf("%s needs %s: true", key, DynamicAllocation)})
			}
		}
	}
	return errs
}

// FitAzureExecutors rewrites executor limits that Spark accepts and Azure ML rejects, and returns a description of
// the change, or "". It leaves values that are not integers for CheckAzureResources to report.
func FitAzureExecutors(conf map[string]string) (note string) {
	if !IsDynamic(conf) {
		if conf[MinExecutors]+conf[MaxExecutors] != "" {
			note = fmt.Sprintf("minExecutors and maxExecutors are omitted from conf, since %s is not true.",
				DynamicAllocation)
		}
		delete(conf, MinExecutors)
		delete(conf, MaxExecutors)
		return note
	}
	requestedMin, requestedMax := conf[MinExecutors], conf[MaxExecutors]
	initialCount, initialErr := strconv.Atoi(cmp.Or(conf[ExecutorInstances], strconv.Itoa(defaultExecutorCount)))
	minCount, minErr := strconv.Atoi(cmp.Or(requestedMin, "1"))
	minCount = max(minCount, 1)
	maxCount, maxErr := strconv.Atoi(cmp.Or(requestedMax, strconv.Itoa(max(minCount, initialCount))))
	if cmp.Or(initialErr, minErr, maxErr) != nil {
		return ""
	}
	conf[MinExecutors], conf[MaxExecutors] = strconv.Itoa(minCount), strconv.Itoa(maxCount)
	if _, isSet := conf[ExecutorInstances]; isSet {
		conf[ExecutorInstances] = strconv.Itoa(min(max(initialCount, minCount), maxCount))
	}
	if conf[MinExecutors] == requestedMin && conf[MaxExecutors] == requestedMax {
		return ""
	}
	return fmt.Sprintf("Azure ML needs both limits of dynamic allocation, from 1 up, so the job has %d to %d "+
		"executors. Set others with --conf.", minCount, maxCount)
}
