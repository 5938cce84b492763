import { Badge, Button, PasswordInput, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { Radar } from "lucide-react";
import { useState } from "react";
import { useApiClient } from "../api/client";
import type { Schemas } from "../api/types";
import { ErrorNotice, Notice } from "../components/Notice";
import { Form, getFieldError } from "./Form";

type Stream = Schemas["DeviceStream"];

interface Props {
  /** Receives the stream's address with its password, and the device's name if it is known. */
  onSelect: (source: string, deviceName: string) => void;
  onClose: () => void;
}

const describeStream = ({ name, codec, width, height, fps }: Stream) =>
  [name, width && `${width}×${height}`, codec, fps && `${fps} fps`].filter(Boolean).join(", ");

/** Finds a camera on the network or by its address, and lists its streams to choose from. */
export function OnvifPicker({ onSelect, onClose }: Props) {
  const client = useApiClient();
  const [device, setDevice] = useState({ address: "", user: "", password: "", certificate: "" });
  const discovery = useMutation({
    mutationFn: () =>
      client.fetchJson<Schemas["DiscoverOnvifDevicesResponse"]>("onvif/discover", {
        method: "POST",
      }),
  });
  const hasTls = /^\s*https:/i.test(device.address);
  const listing = useMutation({
    mutationFn: () =>
      client.fetchJson<Schemas["ListOnvifStreamsResponse"]>("onvif/streams", {
        method: "POST",
        body: { ...device, certificate: (hasTls && device.certificate.trim()) || null },
      }),
  });
  const setField = (field: keyof typeof device, value: string) => {
    setDevice({ ...device, [field]: value });
    listing.reset();
  };
  const bindField = (field: keyof typeof device) => ({
    value: device[field],
    onChange: (event: { target: { value: string } }) => setField(field, event.target.value),
    error: getFieldError(listing.error, field),
    autoComplete: "off",
    autoCapitalize: "off",
    spellCheck: false,
  });
  const devices = discovery.data?.devices;
  const streams = listing.data?.streams ?? [];
  const hasSeveralChannels = new Set(streams.map(({ channel }) => channel)).size > 1;
  const selectStream = ({ source }: Stream) =>
    onSelect(
      source.replaceAll("***", encodeURIComponent(device.password)),
      devices?.find(({ address }) => address === device.address)?.name ?? "",
    );
  return (
    <Form
      title="Find a camera with ONVIF"
      submitLabel="List its streams"
      isPending={listing.isPending}
      error={listing.error}
      fields={["address", "user", "password", "certificate"]}
      onSubmit={() => listing.mutate()}
      onClose={onClose}
    >
      <Button
        variant="default"
        leftSection={<Radar size={16} />}
        loading={discovery.isPending}
        onClick={() => discovery.mutate()}
      >
        Search the network
      </Button>
      <ErrorNotice error={discovery.error} />
      {devices?.length === 0 && (
        <Notice variant="warning">
          No camera answered. The search covers only the server's own network, so enter the address.
        </Notice>
      )}
      {devices?.map(({ address, name, model }) => (
        <Button
          key={address}
          variant={address === device.address ? "light" : "subtle"}
          justify="start"
          onClick={() => setField("address", address)}
        >
          {[name, model, address.split("/")[2]].filter(Boolean).join(", ")}
        </Button>
      ))}
      <TextInput
        label="Camera's address"
        placeholder="192.0.2.10"
        required
        {...bindField("address")}
      />
      <div className="columns">
        <TextInput label="User" {...bindField("user")} />
        <PasswordInput label="Password" {...bindField("password")} />
      </div>
      {hasTls && <TextInput label="Certificate's fingerprint" {...bindField("certificate")} />}
      {streams.map((stream) => (
        <Button
          key={stream.source + stream.name}
          variant="default"
          justify="space-between"
          rightSection={stream.recommended ? <Badge>Recommended</Badge> : <span />}
          onClick={() => selectStream(stream)}
        >
          {hasSeveralChannels && `${stream.channel}: `}
          {describeStream(stream)}
        </Button>
      ))}
    </Form>
  );
}
