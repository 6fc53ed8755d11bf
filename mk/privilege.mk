# A copy of ambit-services for tests/e2e/privilege, in which altered_services.c stands between some
# functions and their callers. It takes the real program's build id, so that ambit-run accepts it.
ALTERED_SERVICES := $(BUILD)/tests/e2e/privilege/altered-services
ALTERED_FUNCTIONS := main transfer_send_plan transfer_send_steps channel_send_block \
	service_fill_slot service_confine_files call_rules_apply mounter_ask
SERVICES_BUILD_ID = $(shell LC_ALL=C readelf -n $(BUILD)/ambit-services | sed -n 's/.*Build ID: //p')

$(ALTERED_SERVICES): $(call objects,tests/e2e/privilege/altered_services.c) \
		$(BUILD)/enforcer/services/main.o $(call archives,enforcer/services/main) \
		| $(BUILD)/ambit-services
	$(call link,-static-pie $(SERVICES_LIBS) $(ALTERED_FUNCTIONS:%=-Xlinker --wrap=%) \
		-Xlinker --build-id=0x$(SERVICES_BUILD_ID))

.PHONY: altered-services
altered-services test-e2e: $(ALTERED_SERVICES)
