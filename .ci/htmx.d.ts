// The part of htmx that our scripts call.
export {};
declare global {
  const htmx: {
    swap(context: { text: string; target: Element; swap: string; sourceElement: Element }): Promise<void>;
  };
}
