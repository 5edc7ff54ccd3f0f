$(UNIT_BUILD)/variables_test: $(UNIT_WRAPPED_LIBRARY)
