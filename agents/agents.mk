# The agents: plugins that other runtimes load, and that describe those runtimes' code to jitsym.
# Included by the top Makefile, after the optional libraries. Each NAME has its sources in a folder, and its
# exports in NAME.map.

JAVA_HOME ?= $(patsubst %/bin/javac,%,$(realpath $(shell command -v javac)))
JDK_CFLAGS := -isystem $(call quote,$(JAVA_HOME)/include) -isystem $(call quote,$(JAVA_HOME)/include/linux)
LINT_CFLAGS += $(JDK_CFLAGS)

JVMTI_OBJECTS := $(call objects_of,$(wildcard agents/jvmti/*.c))
COLLECTOR_OBJECTS := $(call objects_of,$(wildcard agents/collector/*.c))
$(JVMTI_OBJECTS): OBJECT_CFLAGS := -fPIC -fvisibility=hidden $(JDK_CFLAGS)
$(COLLECTOR_OBJECTS): OBJECT_CFLAGS := -fPIC -fvisibility=hidden

$(BUILD)/libjitsym-jvmti.so: $(JVMTI_OBJECTS) $(addprefix $(BUILD)/registrar/support/,buffer.o memory.o)
$(BUILD)/libjitsym-collector.so: $(COLLECTOR_OBJECTS) $(BUILD)/registrar/support/code_bytes.o

# nodelete: a host may close its agent while another thread is still in it.
$(BUILD)/libjitsym-jvmti.so $(BUILD)/libjitsym-collector.so: $(BUILD)/libjitsym-%.so: agents/%.map \
    $(BUILD)/libjitsym-infer.so
	$(call step,LD) $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete -Wl,-rpath,'$$ORIGIN' \
	    -Wl,--version-script=$< $(filter %.o,$^) -L$(BUILD) -ljitsym-infer -ljitsym -pthread -o $@

AGENTS :=
ifneq ($(filter infer,$(OPTIONAL_LIBRARIES)),)
AGENTS += collector $(if $(call has_package,jvmti.h,-include jvmticmlr.h $(JDK_CFLAGS)),jvmti)
endif

.PHONY: without-collector without-jvmti
without-collector:
	@echo "Left out libjitsym-collector, which needs libjitsym-infer."
without-jvmti:
	@echo "Left out libjitsym-jvmti, which needs libjitsym-infer and a JDK: default-jdk-headless, or JAVA_HOME."

all install: $(AGENTS:%=$(BUILD)/libjitsym-%.so) $(addprefix without-,$(filter-out $(AGENTS),collector jvmti))

# For the tests and the benchmark.
$(BUILD)/%.class: %.java
	@mkdir -p $(@D)
	$(call step,JAVAC) $(call quote,$(JAVA_HOME)/bin/javac) -d $(@D) $<
