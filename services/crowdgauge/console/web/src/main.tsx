import "@mantine/core/styles.css";
import "uplot/dist/uPlot.min.css";
import "./styles/theme.css";
import "./styles/layout.css";
import "./styles/readings.css";
import "./styles/viewport.css";
import "./styles/history.css";
import "./styles/alerts.css";
import "./styles/reports.css";
import "./styles/accuracy.css";

import { createTheme, MantineProvider } from "@mantine/core";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { useHashLocation } from "wouter/use-hash-location";
import { Session } from "./session/Session";

// The content security policy forbids <style> elements. Mantine injects them for CSS variables,
// global classes and the modal scroll lock, so those are disabled and theme.css replaces them.
const theme = createTheme({
  respectReducedMotion: true,
  components: {
    Modal: {
      defaultProps: { lockScroll: false, size: "lg", closeButtonProps: { "aria-label": "Close" } },
    },
    NumberInput: { defaultProps: { hideControls: true } },
  },
});

createRoot(document.getElementById("root") as HTMLElement).render(
  <MantineProvider
    theme={theme}
    defaultColorScheme="auto"
    withCssVariables={false}
    withGlobalClasses={false}
  >
    <Router hook={useHashLocation}>
      <Session />
    </Router>
  </MantineProvider>,
);
